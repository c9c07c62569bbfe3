// The table. DataTables is handed one page at a time, so the number of rows costs it nothing.

import { jQuery } from "datatables";
import { byId, element, itemList } from "./dom.js";
import { fewMark } from "./findings.js";
import { ordered, orderOf, sortKey } from "./query.js";
import { set } from "./state.js";
import { labelsOf } from "./view.js";
import { capital, format, titleOf } from "./words.js";

const FIRST = "old_count count support old_confidence confidence old_lift lift change_p".split(" ");
const UNSHOWN = ["antecedent_count", "consequent_count"];

function namesOf(view) {
  const held = [...view.fields, view.bestBy[0]].filter((name) => !UNSHOWN.includes(name));
  const first = FIRST.filter((name) => name in view.columns);
  return [...new Set([...view.sides.map(({ name }) => name), ...first, ...held])];
}

function column(view, name) {
  const side = view.sides.find((side) => side.name === name);
  const title = titleOf(view, name);
  const content = (row) => {
    if (side) return [itemList(labelsOf(view, side, row), " + ")];
    const mark = name === "count" && fewMark(view, row);
    return [...(mark ? [mark, " "] : []), format(name, view.columns[name][row])];
  };
  return {
    title,
    data: null,
    className: side ? name : `number ${name}`,
    orderSequence: side || name.endsWith("_p") ? ["asc", "desc"] : ["desc", "asc"],
    render: () => "",
    createdCell: (cell, _, { row }) => {
      cell.dataset.title = title;
      cell.append(...content(row));
    },
  };
}

export class Table {
  #rows = [];
  #order;

  constructor(view) {
    this.view = view;
    this.names = namesOf(view);
    const node = element("table", {});
    byId("table-title").textContent = capital(view.kind);
    byId("table").replaceChildren(node);
    this.grid = jQuery(node).DataTable({
      columns: this.names.map((name) => column(view, name)),
      serverSide: true,
      ajax: (request, answer) => answer(this.#page(request)),
      autoWidth: false,
      searching: false,
      orderMulti: false,
      order: [],
      layout: {
        topStart: null,
        topEnd: null,
        bottomStart: ["info", "pageLength"],
        bottomEnd: { paging: { buttons: 5, firstLast: false } },
      },
      language: {
        info: "_START_ to _END_ of _TOTAL_",
        infoEmpty: "",
        emptyTable: `No ${view.kind}`,
        zeroRecords: `No ${view.kind}`,
        lengthMenu: "_MENU_ on a page",
      },
    });
    this.grid.on("draw", () => this.#noteOrder());
  }

  /** The rows that pass, in the order shown. */
  get rows() {
    return this.#order ? ordered(this.view, this.#rows, this.#order) : [];
  }

  show(rows, chosen) {
    const { name, isDescending } = orderOf(this.view, chosen, this.names);
    this.#rows = rows;
    this.chosenKey = sortKey({ name, isDescending });
    this.grid.order([[this.names.indexOf(name), isDescending ? "desc" : "asc"]]).draw();
  }

  close() {
    this.grid.destroy();
  }

  #page({ draw, start, length, order: [by] }) {
    if (by) this.#order = { name: this.names[by.column], isDescending: by.dir === "desc" };
    const rows = this.rows;
    const data = Array.from(rows.slice(start, start + length), (row) => ({ row }));
    return { draw, data, recordsTotal: rows.length, recordsFiltered: rows.length };
  }

  /** A click on a heading belongs in the link, once this drawing is over. */
  #noteOrder() {
    const sort = this.#order && sortKey(this.#order);
    if (sort && sort !== this.chosenKey) queueMicrotask(() => set({ sort }, false));
  }
}
