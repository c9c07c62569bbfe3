// Opens the data, and makes every part of the page follow the reader's choices.

import { button, byId, definitions, goToTable, refill } from "./dom.js";
import { showFindings } from "./findings.js";
import { showNetwork } from "./network.js";
import { showChosen, startPicker } from "./picker.js";
import { matching } from "./query.js";
import { showRanges, startRanges } from "./ranges.js";
import { plotlyLoaded, showScatter } from "./scatter.js";
import { copyLink, download } from "./sharing.js";
import { choices, clearFilters, onChange, set } from "./state.js";
import { Table } from "./table.js";
import { openView } from "./view.js";
import { capital, counted, whole } from "./words.js";

const data = JSON.parse(byId("data").textContent);
const views = await Promise.all(data.views.map(openView));
const first = views.find(({ size }) => size) ?? views[0];
const main = document.querySelector("main");
const shown = { view: null, table: null, filters: null, rows: [], width: 0 };

function cutNotice({ size, total, kind, bestBy }) {
  if (size === total) return "";
  const measures = new Intl.ListFormat("en").format(bestBy);
  return `This page holds ${whole(size)} of ${whole(total)} ${kind}: the best by ${measures}.`;
}

function tab(view) {
  const properties = { id: `view-${view.kind}`, ariaPressed: view === shown.view };
  const onclick = () => set({ view: view.kind, sort: "" });
  return button({ ...properties, onclick }, capital(view.kind));
}

function start(view) {
  shown.table?.close();
  Object.assign(shown, { view, table: new Table(view) });
  const among = data.transactions ? ` in ${counted(data.transactions, view.unit)}` : "";
  const found = `${counted(view.total, view.noun)}${view.isScored ? ", checked again" : ""}${among}`;
  const meaning = view.isRules
    ? `A rule says: if a ${view.unit} has these items, then it often has those too.`
    : `An itemset is a group of items that ${view.unit}s often have together.`;
  byId("summary").textContent = `${found}. ${meaning}`;
  refill(byId("about"), definitions(view.about));
  byId("notice").textContent = cutNotice(view);
  refill(byId("views"), views.length > 1 ? views.map(tab) : []);
  startPicker(view);
  startRanges(view);
}

function showCharts() {
  shown.width = main.clientWidth;
  showNetwork(shown.view, shown.rows);
  showScatter(shown.view, shown.rows);
}

function show() {
  const chosen = choices();
  const view = views.find(({ kind }) => kind === chosen.get("view")) ?? first;
  if (view !== shown.view) start(view);
  const filters = JSON.stringify([...chosen].filter(([key]) => key !== "sort"));
  if (filters !== shown.filters) showMatches(view, chosen);
  shown.filters = filters;
  shown.table.show(shown.rows, chosen);
  byId("link-box").hidden = true;
}

function showMatches(view, chosen) {
  const rows = matching(view, chosen);
  shown.rows = rows;
  byId("matches").textContent = `${whole(rows.length)} of ${counted(view.size, view.noun)}`;
  for (const jump of document.querySelectorAll(".to-table")) {
    jump.textContent = `See ${counted(rows.length, view.noun)} in the table`;
    jump.onclick = goToTable;
  }
  showChosen(view, chosen);
  showRanges(view, chosen);
  showFindings(view, rows);
  showCharts();
}

if (data.name) document.title = byId("title").textContent = `What goes together in ${data.name}`;
refill(byId("facts"), definitions(data.facts));
byId("clear").onclick = clearFilters;
byId("share").onclick = copyLink;
byId("export").onclick = () => download(shown.view, shown.table.rows);
onChange(show);
main.hidden = false;
show();
await plotlyLoaded;
showScatter(shown.view, shown.rows);
new ResizeObserver(() => {
  if (main.clientWidth !== shown.width) requestAnimationFrame(showCharts);
}).observe(main);
main.ariaBusy = false;
