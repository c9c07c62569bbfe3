// Taking the result away: a CSV file, and a link.

import { byId, element } from "./dom.js";
import { itemsOf } from "./view.js";

/** The format of the program's own CSV. Its labels come escaped, so that none can be a formula. */
function csvOf(view, rows) {
  const list = (side, row) => Array.from(itemsOf(side, row), (item) => view.csvLabels[item]);
  const number = (value) => (Number.isNaN(value) ? "" : String(value).replace("Infinity", "inf"));
  const lines = Array.from(rows, (row) => [
    ...view.sides.map((side) => `"[${list(side, row)}]"`),
    ...view.fields.map((name) => number(view.columns[name][row])),
  ]);
  const header = [...view.sides.map(({ name }) => name), ...view.fields];
  return `\uFEFF${[header, ...lines].join("\n")}\n`; // Excel takes the mark to mean UTF-8
}

export function download(view, rows) {
  const href = URL.createObjectURL(new Blob([csvOf(view, rows)], { type: "text/csv" }));
  element("a", { href, download: `selected-${view.kind}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export async function copyLink() {
  const link = byId("link");
  byId("link-box").hidden = false;
  link.value = location.href;
  link.select();
  let outcome = "Copied.";
  try {
    await navigator.clipboard.writeText(link.value);
  } catch {
    outcome = "Copy this link.";
  }
  byId("link-note").textContent = `${outcome} The part from # on works on any copy of this page.`;
}
