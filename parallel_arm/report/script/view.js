// The rules, or the itemsets, as columns. A row is a number, and so is an item.

function bytesOf(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}

async function unpacked(text, Type) {
  const stream = new Response(bytesOf(text)).body.pipeThrough(new DecompressionStream("deflate"));
  return new Type(await new Response(stream).arrayBuffer());
}

/** Row `r` holds `items` from `starts[r]` up to `starts[r + 1]`. */
async function sideOf(packed) {
  const [starts, items] = await Promise.all(
    [packed.starts, packed.items].map((text) => unpacked(text, Int32Array)),
  );
  return { name: packed.name, starts, items };
}

export const itemsOf = (side, row) => side.items.subarray(side.starts[row], side.starts[row + 1]);

export const labelsOf = (view, side, row) =>
  Array.from(itemsOf(side, row), (item) => view.labels[item]);

/** How much each row matters. Leverage favours what is common and strong, and lift the rare. */
export const meritOf = (view) => (view.isRules ? view.columns.leverage : view.columns.count);

/** Whether a row holds, on these sides, an item that has a mark. */
export function holdsAny(sides, row, marks) {
  for (const { starts, items } of sides) {
    for (let at = starts[row]; at < starts[row + 1]; at++) if (marks[items[at]]) return true;
  }
  return false;
}

export async function openView(packed) {
  const column = async ([name, text]) => [name, await unpacked(text, Float64Array)];
  const [sides, named] = await Promise.all([
    Promise.all(packed.sides.map(sideOf)),
    Promise.all(Object.entries(packed.columns).map(column)),
  ]);
  const columns = { ...Object.fromEntries(named), length: new Float64Array(packed.size) };
  for (const { starts } of sides) {
    for (let row = 0; row < packed.size; row++)
      columns.length[row] += starts[row + 1] - starts[row];
  }
  const isTable = packed.labels.length > 0 && packed.labels.every((label) => label.includes("="));
  return {
    ...packed,
    sides,
    columns,
    numbers: new Map(packed.labels.map((label, item) => [label, item])),
    isRules: packed.kind === "rules",
    isScored: "old_confidence" in columns && "change_p" in columns,
    unit: isTable ? "row" : "basket",
    noun: packed.kind.slice(0, -1),
    orders: new Map(),
  };
}
