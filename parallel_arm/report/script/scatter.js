// How common against how reliable. Rows that would overlap share a dot, whose size tells of them.
// No label is given to Plotly, which reads markup in its text.

import { byId, element, goToTable } from "./dom.js";
import { kept } from "./query.js";
import { set } from "./state.js";
import { labelsOf } from "./view.js";
import { counted, format, titleOf, whole } from "./words.js";

const UP = 16;
const COLOURS = [
  [0, "#a9d6cf"],
  [0.5, "#1d8a99"],
  [1, "#2b1f66"],
];
// Dragging a box would keep a finger from scrolling the page.
const NO_DRAGGING = matchMedia("(pointer: coarse), (max-width: 700px)");

/** As a script of its own, Plotly is compiled beside the page's work, and not before it. */
export const plotlyLoaded = new Promise((onload, onerror) => {
  const src = URL.createObjectURL(new Blob([byId("plotly").text], { type: "text/javascript" }));
  document.head.append(element("script", { src, onload, onerror }));
});

const heightOf = (view) => (view.isRules ? "confidence" : "length");

function extent(values, rows) {
  let [least, most] = [Infinity, -Infinity];
  for (let at = 0; at < rows.length; at++) {
    const value = values[rows[at]];
    if (value < least) least = value;
    if (value > most) most = value;
  }
  return [least, most];
}

/** Group rows by their cell of a grid, which is logarithmic in the count as the axis is. */
function cellsOf(counts, heights, rows) {
  const [left, right] = extent(counts, rows).map(Math.log);
  const [low, high] = extent(heights, rows);
  const columns = Math.min(32, Math.round(byId("scatter").clientWidth / 22));
  const [across, up] = [columns / (right - left || 1), UP / (high - low || 1)];
  const cells = Array.from({ length: (columns + 1) * (UP + 1) }, () => []);
  for (let at = 0; at < rows.length; at++) {
    const row = rows[at];
    const x = Math.round((Math.log(counts[row]) - left) * across);
    cells[x * (UP + 1) + Math.round((heights[row] - low) * up)].push(row);
  }
  return cells.filter((cell) => cell.length);
}

function dotsOf(view, cells) {
  const { count, lift } = view.columns;
  const means = (values) =>
    cells.map((cell) => cell.reduce((sum, row) => sum + values[row], 0) / cell.length);
  const largest = Math.max(20, ...cells.map((cell) => cell.length));
  const widest = Math.min(20, byId("scatter").clientWidth / 30);
  const size = cells.map((cell) => 6 + (widest - 6) * Math.sqrt((cell.length - 1) / largest));
  const colorbar = { title: { text: "Mean<br>lift" }, thickness: 10, outlinewidth: 0, xpad: 4 };
  const colour = lift
    ? { color: means(lift), colorscale: COLOURS, colorbar }
    : { color: "#1d8a99" };
  return {
    x: means(count),
    y: means(view.columns[heightOf(view)]),
    mode: "markers",
    hoverinfo: "text",
    hovertext: cells.map((cell) => counted(cell.length, view.noun)),
    marker: { size, opacity: 0.9, line: { width: 0 }, ...colour },
    selectedpoints: null,
  };
}

/** Plotly's own ticks on a logarithmic axis run into each other in a narrow window. */
function ticksOf([least, most]) {
  const steps = Math.max(2, Math.floor(byId("scatter").clientWidth / 130));
  const digits = most < 1.5 * least ? 7 : 2;
  const tick = (_, at) => Math.round((least * (most / least) ** (at / steps)).toPrecision(digits));
  return [...new Set(Array.from({ length: steps + 1 }, tick))].filter(Number.isFinite);
}

function layoutOf(view, rows) {
  const tickvals = ticksOf(extent(view.columns.count, rows));
  const axis = (name, more) => ({ title: { text: titleOf(view, name) }, zeroline: false, ...more });
  return {
    width: byId("scatter").clientWidth,
    height: byId("scatter").clientHeight,
    margin: { t: 10, r: 60, b: 45, l: 60, autoexpand: false },
    font: { family: "system-ui, sans-serif", color: "#536273" },
    hovermode: "closest",
    dragmode: NO_DRAGGING.matches ? false : "select",
    selections: [],
    xaxis: axis("count", { type: "log", tickvals, ticktext: tickvals.map(whole) }),
    yaxis: axis(heightOf(view), view.isRules ? { tickformat: ".1~%" } : { dtick: 1 }),
  };
}

/** Narrow the filters to the smallest box around some rows. */
function narrowTo(view, rows) {
  if (!rows.length) return;
  const bounds = ["count", heightOf(view)].flatMap((name) => {
    const [least, most] = extent(view.columns[name], rows);
    return [
      [`min-${name}`, least],
      [`max-${name}`, most],
    ];
  });
  // Plotly is still handling the gesture, and would draw its selection over the new dots.
  setTimeout(() => set(Object.fromEntries(bounds)));
}

function describe(view, cell) {
  const sides = view.sides.map((side) => labelsOf(view, side, cell[0]).join(" + "));
  const height = format(heightOf(view), view.columns[heightOf(view)][cell[0]]);
  const numbers = `${counted(view.columns.count[cell[0]], view.unit)}, ${heightOf(view)} ${height}`;
  const more = cell.length > 1 ? `, and ${counted(cell.length - 1, `other ${view.noun}`)}` : "";
  return `${sides.join(" → ")} (${numbers})${more}`;
}

export function showScatter(view, rows) {
  if (!globalThis.Plotly) return;
  const plot = byId("scatter");
  const [counts, heights] = [view.columns.count, view.columns[heightOf(view)]];
  const seen = kept(rows, (row) => counts[row] > 0);
  const cells = cellsOf(counts, heights, seen);
  const unseen = rows.length - seen.length;
  byId("scatter-title").textContent = `How common, and how ${view.isRules ? "reliable" : "long"}`;
  byId("scatter-hint").textContent =
    `A larger dot holds more ${view.kind}. Choose one to see them.` +
    (NO_DRAGGING.matches ? "" : " Drag a box to keep only what is inside.") +
    (unseen ? ` Not drawn: ${counted(unseen, view.noun)} with no ${view.unit}s.` : "");
  byId("pointed").textContent = "";

  const config = { displayModeBar: false, doubleClick: false, showAxisDragHandles: false };
  Plotly.react(plot, [dotsOf(view, cells)], layoutOf(view, seen), config);
  const handlers = {
    plotly_click: ({ points }) => {
      narrowTo(view, cells[points[0].pointIndex]);
      setTimeout(goToTable);
    },
    plotly_hover: ({ points }) => {
      byId("pointed").textContent = describe(view, cells[points[0].pointIndex]);
    },
    plotly_selected: (event) => {
      if (!event?.range) return;
      const within = (value, ends) => value >= Math.min(...ends) && value <= Math.max(...ends);
      const { x, y } = event.range;
      const boxed = kept(seen, (row) => within(counts[row], x) && within(heights[row], y));
      narrowTo(view, boxed);
    },
  };
  for (const [name, handler] of Object.entries(handlers)) {
    plot.removeAllListeners(name);
    plot.on(name, handler);
  }
}
