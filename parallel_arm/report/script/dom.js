// Building the page. Strings only ever become text nodes, so no label is read as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const button = (properties, ...children) =>
  element("button", { type: "button", ...properties }, ...children);

/** Replace a node's children. The keyboard stays on the control of the same id, if one returns. */
export function refill(node, children) {
  const focused = node.contains(document.activeElement) && document.activeElement.id;
  node.replaceChildren(...children);
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

export const definitions = (pairs) =>
  pairs.map(([term, text]) =>
    element("div", {}, element("dt", {}, `${term}: `), element("dd", {}, text)),
  );

/** Labels with a visible word or sign between them, so that they stay apart when copied. */
export function itemList(labels, between, className = "") {
  const items = labels.flatMap((label) => [between, element("span", { className: "item" }, label)]);
  return element("span", { className }, ...items.slice(1));
}

export function goToTable() {
  byId("table-title").focus({ preventScroll: true });
  byId("table-title").scrollIntoView();
}
