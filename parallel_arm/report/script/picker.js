// Choosing exact items, and the list of those that are chosen.

import { button, byId, element, itemList, refill } from "./dom.js";
import { PLACES, placeItem, set } from "./state.js";
import { whole } from "./words.js";

const MOST = 8;

function options(view) {
  const places = view.isRules ? PLACES : { either: "in the itemset", without: PLACES.without };
  return Object.entries(places).map(([value, text]) => element("option", { value }, text));
}

/** The very label comes first, then those that begin with the text, then the rest. */
function candidates(view, text) {
  const lower = text.toLowerCase();
  const words = lower.split(/\s+/);
  const found = view.labels.filter((label) => words.every((w) => label.toLowerCase().includes(w)));
  const rank = (label) => Number(label === text) + Number(label.toLowerCase().startsWith(lower));
  return found.sort((a, b) => rank(b) - rank(a) || a.length - b.length);
}

function pick(label) {
  byId("search").value = "";
  byId("search").focus();
  byId("suggestions").replaceChildren();
  placeItem(label, byId("side").value);
}

function suggestions(view, text) {
  if (!text) return [];
  const found = candidates(view, text);
  const offers = found.slice(0, MOST).map((label) => button({ onclick: () => pick(label) }, label));
  const note = (words) => element("span", { className: "hint" }, words);
  if (!found.length) return [note(`No ${view.noun} has such an item.`)];
  return found.length > MOST ? [...offers, note(`and ${whole(found.length - MOST)} more`)] : offers;
}

export function startPicker(view) {
  const [search, offers] = [byId("search"), byId("suggestions")];
  refill(byId("side"), options(view));
  search.oninput = () => refill(offers, suggestions(view, search.value.trim()));
  search.oninput();
  byId("picker").onsubmit = (event) => {
    event.preventDefault();
    offers.querySelector("button")?.click();
  };
  byId("picker").onkeydown = (event) => {
    const stops = [search, ...offers.querySelectorAll("button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || !stops.includes(event.target)) return;
    event.preventDefault();
    stops[stops.indexOf(event.target) + step]?.focus();
  };
}

function chip(name, content, remove, ...more) {
  const onclick = () => {
    remove();
    byId("search").focus({ preventScroll: true });
  };
  return element("li", {}, content, button({ ariaLabel: `Remove ${name}`, onclick }, "×"), ...more);
}

function itemChip(view, label, place) {
  const select = element("select", { id: `place-${encodeURIComponent(label)}` }, ...options(view));
  select.ariaLabel = `Where ${label} stands`;
  select.selectedIndex = Math.max(0, [...select.options].map(({ value }) => value).indexOf(place));
  select.onchange = () => placeItem(label, select.value);
  return chip(label, itemList([label], ""), () => placeItem(label), select);
}

export function showChosen(view, chosen) {
  const chips = [...chosen]
    .filter(([place]) => Object.hasOwn(PLACES, place))
    .map(([place, label]) => itemChip(view, label, place));
  if (chosen.has("any")) {
    chips.push(chip("these items", itemList(chosen.getAll("any"), " or "), () => set({ any: "" })));
  }
  refill(byId("chosen"), chips);
}
