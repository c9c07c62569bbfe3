// The filters on numbers.

import { byId, element, refill } from "./dom.js";
import { boundsOf, RANGES, set } from "./state.js";
import { isShare, titleOf } from "./words.js";

const ENDS = { min: "at least", max: "at most" };

const rangesOf = (view) => RANGES.filter((name) => name in view.columns);

/** Moving the decimal point in the text keeps 57% equal to 57/100, which dividing may not. */
function shareOf(percentage) {
  const [digits, exponent] = percentage.toExponential().split("e");
  return Number(`${digits}e${exponent - 2}`);
}

function box(title, name, end) {
  const input = element("input", { id: `${end}-${name}`, type: "number", min: 0, step: "any" });
  input.placeholder = ENDS[end];
  input.ariaLabel = `${title} ${ENDS[end]}`;
  input.oninput = () => {
    const typed = input.valueAsNumber;
    const bound = () => (isShare(name) ? shareOf(typed) : typed);
    set({ [input.id]: Number.isNaN(typed) ? "" : bound() }, false);
  };
  return input;
}

export function startRanges(view) {
  const groups = rangesOf(view).map((name) => {
    const title = titleOf(view, name);
    const legend = element("legend", {}, isShare(name) ? `${title} (%)` : title);
    return element("fieldset", {}, legend, box(title, name, "min"), box(title, name, "max"));
  });
  refill(byId("ranges"), groups);
  byId("change-filter").hidden = !view.isScored;
  byId("change").onchange = () => set({ change: byId("change").value });
}

export function showRanges(view, chosen) {
  for (const name of rangesOf(view)) {
    boundsOf(chosen, name).forEach((bound, at) => {
      const input = byId(`${Object.keys(ENDS)[at]}-${name}`);
      const shown = isShare(name) ? Number((100 * bound).toPrecision(6)) : bound;
      // Rewriting an equal number would eat the point of a half-typed "1.".
      if (!Object.is(input.valueAsNumber, shown)) input.value = Number.isNaN(shown) ? "" : shown;
    });
  }
  byId("change").value = chosen.get("change") ?? "";
}
