// The main findings as sentences: going down the ranking, rows that share no item.

import { button, byId, definitions, element, goToTable, itemList, refill } from "./dom.js";
import { changeOf, kept } from "./query.js";
import { set } from "./state.js";
import { holdsAny, itemsOf, labelsOf, meritOf } from "./view.js";
import { counted, FEW, format, percent, termsOf, whole } from "./words.js";

const MOST = 6;
const CHANGES = { fell: "A clear fall", rose: "A clear rise", held: "No clear change" };

function distinct(view, rows) {
  const { length, confidence } = view.columns;
  const [merit, next] = [meritOf(view), confidence ?? length];
  const isBetter = (a, b) =>
    (merit[a] - merit[b] || length[b] - length[a] || next[a] - next[b]) > 0;
  const used = new Uint8Array(view.labels.length);
  const found = [];
  while (found.length < MOST) {
    let [best, least] = [-1, Number.MIN_VALUE];
    for (let at = 0; at < rows.length; at++) {
      const row = rows[at];
      if (!(merit[row] >= least) || length[row] < 2 || holdsAny(view.sides, row, used)) continue;
      if (best < 0 || isBetter(row, best)) [best, least] = [row, merit[row]];
    }
    if (best < 0) break;
    for (const side of view.sides) for (const item of itemsOf(side, best)) used[item] = 1;
    found.push(best);
  }
  return found;
}

function bar(...shares) {
  const parts = shares.map((share) => element("span", { style: `width: ${100 * share}%` }));
  return element("div", { className: "bar" }, ...parts);
}

const sentence = (...parts) => element("p", { className: "sentence" }, ...parts);

function ruleStory(view, row, [left, right]) {
  const value = (name) => view.columns[name][row];
  const [confidence, usual] = [value("confidence"), value("confidence") / value("lift")];
  const notes = [`Seen in ${counted(value("count"), view.unit)}`];
  notes.push(`Lift ${format("lift", value("lift"))}`);
  if (view.isScored) {
    notes.push(`${CHANGES[changeOf(view, row)]} from ${percent(value("old_confidence"))}`);
  }
  if (view.columns.similar?.[row]) {
    notes.push(`Stands for ${counted(value("similar"), "similar rule")}`);
  }
  const share = (className, value) => element("span", { className }, percent(value));
  const parts = [share("own", confidence), ` of ${view.unit}s with `, left, " also have ", right];
  return [
    sentence(...parts, ", against ", share("usual", usual), ` of all ${view.unit}s.`),
    bar(confidence, usual),
    element("p", { className: "hint" }, `${notes.join(" · ")} `, fewMark(view, row)),
  ];
}

function itemsetStory(view, row, [items]) {
  const { count, support } = view.columns;
  const share = support ? `, or ${percent(support[row])} of all` : "";
  const where = ` are together in ${counted(count[row], view.unit)}${share}. `;
  return [sentence(items, where, fewMark(view, row))];
}

export const fewMark = (view, row) =>
  view.columns.count[row] < FEW ? element("span", { className: "few" }, "few") : "";

function card(view, row) {
  const labels = view.sides.map((side) => labelsOf(view, side, row));
  const lists = labels.map((side, at) => itemList(side, " and ", view.sides[at].name));
  const onclick = () => {
    set({ any: labels.flat() });
    goToTable();
  };
  const related = button({ className: "plain", onclick }, `Related ${view.kind}`);
  return element("li", {}, ...(view.isRules ? ruleStory : itemsetStory)(view, row, lists), related);
}

function caution(view, rows) {
  const few = kept(rows, (row) => view.columns.count[row] < FEW).length;
  if (!few) return [];
  const onclick = () => {
    set({ "min-count": FEW });
    byId("min-count").focus({ preventScroll: true });
  };
  return [
    `Take care: ${whole(few)} of these ${view.kind} ${few === 1 ? "rests" : "rest"} on fewer than `,
    `${FEW} ${view.unit}s, and may be chance. They are marked “few”. `,
    button({ className: "plain", onclick }, "Leave them out"),
  ];
}

function hint(view, rows, found) {
  if (!rows.length) return `There are no ${view.kind} to show.`;
  if (!view.isRules) {
    return found.length
      ? "The commonest combinations. No two share an item."
      : "Only single items.";
  }
  if (!found.length) return "None of these rules holds more often than chance would give.";
  return (
    `The links that account for the most ${view.unit}s beyond chance. No two share an item. ` +
    "They show what goes together, not what causes what."
  );
}

function changes(view, rows) {
  const tally = { held: 0, fell: 0, rose: 0, unknown: 0 };
  for (const row of rows) tally[changeOf(view, row)] += 1;
  return (
    ` In the new data, confidence fell clearly for ${counted(tally.fell, "rule")}, rose clearly ` +
    `for ${whole(tally.rose)}, shows no clear change for ${whole(tally.held)}, and cannot be ` +
    `measured for ${whole(tally.unknown)}.`
  );
}

export function showFindings(view, rows) {
  const found = distinct(view, rows);
  byId("findings-hint").textContent =
    hint(view, rows, found) + (view.isScored ? changes(view, rows) : "");
  refill(
    byId("findings"),
    found.map((row) => card(view, row)),
  );
  refill(byId("terms"), definitions(termsOf(view)));
  refill(byId("caution"), caution(view, rows));
}
