// How fields and numbers read to someone who does not know the trade's terms.

/** A rule that rests on fewer baskets than this gets a caution. */
export const FEW = 30;
/** A change is called clear if its p-value is below this. */
export const CLEAR = 0.01;

const WHOLE = new Intl.NumberFormat("en");
const SHARES = ["support", "confidence", "old_confidence"];
const COUNTS = ["count", "old_count", "similar", "length"];

export const whole = (number) => WHOLE.format(number);
export const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const isShare = (name) => SHARES.includes(name);
export const isCount = (name) => COUNTS.includes(name);

export function percent(share) {
  const rounded = Number((100 * share).toPrecision(3));
  return `${rounded === 100 && share < 1 ? 99.9 : rounded}%`; // 100% promises "always"
}

export function format(name, value) {
  if (Number.isNaN(value)) return "–";
  if (value === Infinity) return "∞";
  if (isShare(name)) return percent(value);
  if (isCount(name) || value >= 1000) return whole(Math.round(value));
  return value && Math.abs(value) < 1e-4 ? value.toExponential(1) : value.toPrecision(3);
}

export function titleOf(view, name) {
  const titles = {
    antecedent: "If",
    consequent: "Then",
    count: `${capital(view.unit)}s`,
    old_count: `Old ${view.unit}s`,
    length: "Number of items",
  };
  return titles[name] ?? capital(name.replace("_", " "));
}

export function termsOf(view) {
  const units = `${view.unit}s`;
  const terms = {
    count: `how many hold all of the ${view.noun}'s items. Support is their share of all ${units}.`,
    confidence: `of the ${units} with the “if” items, the share that also hold the “then” items.`,
    lift: `how many times as often that is as in all ${units}. A lift of 1 means no link.`,
    old_confidence: "“old” figures are from the data in which the rule was found.",
    change_p: `the smaller, the harder the change is to put down to luck. Below ${CLEAR} it is called clear.`,
    similar: "how many other, related rules this one stands for.",
  };
  return Object.entries(terms)
    .filter(([name]) => name in view.columns)
    .map(([name, text]) => [titleOf(view, name), text]);
}
