// What the reader has chosen. It lives in the address after the #, so a link and Back keep it.

export const RANGES = ["count", "confidence", "lift", "length"];
export const PLACES = {
  either: "on either side",
  antecedent: "on the “if” side",
  consequent: "on the “then” side",
  without: "nowhere (leave it out)",
};

const listeners = [];

export const choices = () => new URLSearchParams(location.hash.slice(1));

export function onChange(listener) {
  listeners.push(listener);
  addEventListener("hashchange", listener);
}

/** Apply an edit to the choices. Typing passes `isStep` false, so that Back skips each key. */
export function edit(apply, isStep = true) {
  const edited = choices();
  apply(edited);
  if (String(edited) === String(choices())) return;
  history[isStep ? "pushState" : "replaceState"](null, "", `#${edited}`);
  for (const listener of listeners) listener();
}

/** Set some choices. An empty value removes one. */
export function set(values, isStep = true) {
  edit((edited) => {
    for (const [key, value] of Object.entries(values)) {
      edited.delete(key);
      for (const one of [value].flat()) if (one !== "") edited.append(key, one);
    }
  }, isStep);
}

export const isRequired = (label) =>
  Object.keys(PLACES).some((place) => place !== "without" && choices().has(place, label));

/** Require an item in one of the PLACES, or with none let it go. */
export function placeItem(label, place) {
  edit((edited) => {
    for (const key of Object.keys(PLACES)) edited.delete(key, label);
    if (place) edited.append(place, label);
  });
}

export function clearFilters() {
  const filters = [...choices().keys()].filter((key) => key !== "view" && key !== "sort");
  set(Object.fromEntries(filters.map((key) => [key, ""])));
}

/** The least and the most that a field may be. An open end is NaN. */
export const boundsOf = (chosen, name) =>
  ["min", "max"].map((end) => Number.parseFloat(chosen.get(`${end}-${name}`)));
