// The network of items. Families and places come with the page. Here each label gets a line of
// its own, so that none covers another at any width.

import { button, byId, element, goToTable, itemList, refill } from "./dom.js";
import { kept } from "./query.js";
import { isRequired, placeItem } from "./state.js";
import { meritOf } from "./view.js";
import { counted, whole } from "./words.js";

const [FAMILIES, PER_FAMILY, LINKS_PER_ITEM] = [9, 8, 2];
const COLOURS = "#0b7a85 #c2571a #6b4fb3 #3a7d2c #b3366b #2463b8 #8a6d00 #7a4a35 #4d5d6e".split(
  " ",
);

/** Each item's number of rows, and the count of its commonest one. */
function tally(view, rows) {
  const [uses, best] = [new Int32Array(view.labels.length), new Float64Array(view.labels.length)];
  const counts = view.columns.count;
  for (const { starts, items } of view.sides) {
    for (let i = 0; i < rows.length; i++) {
      const row = rows[i];
      for (let at = starts[row]; at < starts[row + 1]; at++) {
        uses[items[at]] += 1;
        best[items[at]] = Math.max(best[items[at]], counts[row]);
      }
    }
  }
  return { uses, best };
}

function familiesOf(view, items) {
  const families = new Map();
  for (const item of items) {
    const [number] = view.places[item];
    if (!families.has(number) && families.size < FAMILIES) families.set(number, []);
    if (families.get(number)?.length < PER_FAMILY) families.get(number).push(item);
  }
  return [...families.values()];
}

/** For each two nodes, the strongest row that leads from one to the other. Long rows count less. */
function weightsOf(view, rows, nodes) {
  const slots = new Int32Array(view.labels.length).fill(-1);
  for (const [slot, { item }] of nodes.entries()) slots[item] = slot;
  const weights = nodes.map(() => new Float64Array(nodes.length));
  const [left, right] = [view.sides[0], view.sides.at(-1)];
  const [merit, length] = [meritOf(view), view.columns.length];
  for (let at = 0; at < rows.length; at++) {
    const row = rows[at];
    const weight = merit[row] / (length[row] - 1);
    for (let i = left.starts[row]; i < left.starts[row + 1]; i++) {
      const a = slots[left.items[i]];
      for (let j = right.starts[row]; a >= 0 && j < right.starts[row + 1]; j++) {
        const b = slots[right.items[j]];
        if (b >= 0 && a !== b && weight > weights[a][b]) weights[a][b] = weights[b][a] = weight;
      }
    }
  }
  return weights;
}

/** Each node keeps its strongest links in its family, and its strongest of all. */
function linksOf(nodes, weights) {
  const links = new Map();
  nodes.forEach((node, a) => {
    const others = [...nodes.keys()].filter((b) => weights[a][b]);
    others.sort((b, c) => weights[a][c] - weights[a][b]);
    const kin = others.filter((b) => nodes[b].colour === node.colour).slice(0, LINKS_PER_ITEM);
    for (const b of [...kin, ...others.slice(0, 1)]) {
      links.set(String([a, b].sort()), { ends: [node, nodes[b]], weight: weights[a][b] });
    }
  });
  return [...links.values()];
}

function nodesOf(view, family, colour, { uses, best }, largest) {
  const sorted = (axis) => family.toSorted((a, b) => view.places[a][axis] - view.places[b][axis]);
  const across = sorted(1);
  return sorted(2).map((item) => {
    const label = view.labels[item];
    const dot = element("span", { className: "dot" });
    const x = (100 * (across.indexOf(item) + 0.5)) / family.length;
    const properties = {
      id: `node-${item}`,
      className: "node",
      title: counted(uses[item], view.noun),
      style: `--x: ${x}%; --size: ${8 + 12 * Math.sqrt(best[item] / largest)}px`,
      onclick: () => {
        if (!isRequired(label)) placeItem(label, "either");
        goToTable();
      },
    };
    return { item, colour, dot, control: button(properties, dot, itemList([label], "")) };
  });
}

function drawLinks(nodes, links) {
  const largest = Math.max(...links.map(({ weight }) => weight));
  const frame = byId("network").getBoundingClientRect();
  const lines = links.map(({ ends, weight }) => {
    const line = document.createElementNS("http://www.w3.org/2000/svg", "line");
    ends.forEach(({ dot }, at) => {
      const { x, y, width, height } = dot.getBoundingClientRect();
      line.setAttribute(`x${at + 1}`, x + width / 2 - frame.x);
      line.setAttribute(`y${at + 1}`, y + height / 2 - frame.y);
    });
    line.style = `--family: ${ends[0].colour}; stroke-width: ${1 + (2.5 * weight) / largest}`;
    line.classList.toggle("across", ends[0].colour !== ends[1].colour);
    return line;
  });
  byId("links").replaceChildren(...lines);
  const light = (node) => {
    for (const [at, { ends }] of links.entries()) {
      lines[at].classList.toggle("lit", ends.includes(node));
    }
  };
  for (const node of nodes) {
    node.control.onpointerenter = node.control.onfocus = () => light(node);
    node.control.onpointerleave = node.control.onblur = () => light(null);
  }
}

export function showNetwork(view, passing) {
  const { count, length } = view.columns;
  const rows = kept(passing, (row) => length[row] > 1 && count[row] > 0);
  const tallies = tally(view, rows);
  const { uses, best } = tallies;
  const items = [...uses.keys()].filter((item) => uses[item]).sort((a, b) => best[b] - best[a]);
  const largest = best[items[0]] || 1;
  const families = familiesOf(view, items).map((family, at) =>
    nodesOf(view, family, COLOURS[at], tallies, largest),
  );
  const cards = families.map((family, at) => {
    const properties = { className: "family", role: "group", ariaLabel: `Family ${at + 1}` };
    const controls = family.map(({ control }) => control);
    return element("div", { ...properties, style: `--family: ${COLOURS[at]}` }, ...controls);
  });
  const nodes = families.flat();
  const some = `These are the main ${nodes.length} of ${whole(items.length)} items. `;
  byId("network-hint").textContent =
    `Lines join each item to those with which it shares its strongest ${view.kind}. ` +
    `${nodes.length < items.length ? some : ""}Choose an item to see its ${view.kind}.`;
  refill(byId("families"), cards);
  drawLinks(nodes, linksOf(nodes, weightsOf(view, rows, nodes)));
}
