// Which rows pass the reader's choices, and in what order.

import { boundsOf, PLACES, RANGES } from "./state.js";
import { holdsAny } from "./view.js";
import { CLEAR } from "./words.js";

export function changeOf({ columns }, row) {
  if (Number.isNaN(columns.confidence[row])) return "unknown";
  if (!(columns.change_p[row] < CLEAR)) return "held";
  return columns.confidence[row] < columns.old_confidence[row] ? "fell" : "rose";
}

function holding(view, sides, labels) {
  const marks = new Uint8Array(view.labels.length);
  for (const label of labels) if (view.numbers.has(label)) marks[view.numbers.get(label)] = 1;
  return (row) => holdsAny(sides, row, marks);
}

function* testsOf(view, chosen) {
  for (const name of RANGES.filter((name) => name in view.columns)) {
    const values = view.columns[name];
    const [least, most] = boundsOf(chosen, name);
    if (!Number.isNaN(least)) yield (row) => values[row] >= least;
    if (!Number.isNaN(most)) yield (row) => values[row] <= most;
  }
  for (const place of Object.keys(PLACES)) {
    const side = view.sides.find(({ name }) => name === place);
    for (const label of chosen.getAll(place)) {
      const holds = holding(view, side ? [side] : view.sides, [label]);
      yield place === "without" ? (row) => !holds(row) : holds;
    }
  }
  if (chosen.has("any")) yield holding(view, view.sides, chosen.getAll("any"));
  const change = view.isScored && chosen.get("change");
  if (change) yield (row) => changeOf(view, row) === change;
}

function everyRow(view) {
  const rows = new Int32Array(view.size);
  for (let row = 0; row < rows.length; row++) rows[row] = row;
  return rows;
}

/** Like `rows.filter`, which is several times slower on typed arrays. */
export function kept(rows, test) {
  const passed = new Int32Array(rows.length);
  let size = 0;
  for (let at = 0; at < rows.length; at++) if (test(rows[at])) passed[size++] = rows[at];
  return passed.subarray(0, size);
}

export const matching = (view, chosen) => [...testsOf(view, chosen)].reduce(kept, everyRow(view));

function compareSides({ starts, items }, one, other) {
  const sizes = [starts[one + 1] - starts[one], starts[other + 1] - starts[other]];
  for (let at = 0; at < Math.min(sizes[0], sizes[1]); at++) {
    const difference = items[starts[one] + at] - items[starts[other] + at];
    if (difference) return difference;
  }
  return sizes[0] - sizes[1];
}

/** Undefined measures come last in both directions, and ties stay in the page's order. */
function sortedRows(view, { name, isDescending }) {
  const sign = isDescending ? -1 : 1;
  const side = view.sides.find((side) => side.name === name);
  if (side) return everyRow(view).sort((a, b) => sign * compareSides(side, a, b) || a - b);
  const keys = view.columns[name].map((value) => (Number.isNaN(value) ? Infinity : sign * value));
  return everyRow(view).sort((a, b) => keys[a] - keys[b] || a - b);
}

export function ordered(view, rows, order) {
  const key = sortKey(order);
  if (key === sortKey(firstOrder(view))) return rows;
  if (!view.orders.has(key)) view.orders.set(key, sortedRows(view, order));
  const isIn = new Uint8Array(view.size);
  for (let at = 0; at < rows.length; at++) isIn[rows[at]] = 1;
  return kept(view.orders.get(key), (row) => isIn[row]);
}

export const sortKey = ({ name, isDescending }) => `${isDescending ? "-" : ""}${name}`;

/** The order in which the rows were written. */
const firstOrder = ({ bestBy: [name], isLeastBest }) => ({ name, isDescending: !isLeastBest });

export function orderOf(view, chosen, names) {
  const key = chosen.get("sort") ?? "";
  const name = key.replace(/^-/, "");
  return names.includes(name) ? { name, isDescending: key !== name } : firstOrder(view);
}
