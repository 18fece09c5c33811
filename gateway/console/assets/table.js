import { element, note } from "./dom.js";

/**
 * A heading that starts with "#" is that of a column of numbers.
 * @template T
 * @typedef {Record<string, (row: T) => import("./dom.js").Content>} Columns
 */

/**
 * Each cell carries its heading, which a narrow window shows beside it.
 * @template T
 * @param {T[] | null} rows
 * @param {string} ifEmpty
 * @param {Columns<T>} columns
 * @param {(row: T) => string} [keyOf] What a row is known by from one drawing to the next. The default is its first cell.
 */
export function table(rows, ifEmpty, columns, keyOf) {
  if (!rows?.length) {
    return note(ifEmpty);
  }
  const list = Object.entries(columns).map(([heading, draw]) => ({
    label: heading.replace(/^#/, ""),
    className: heading.startsWith("#") ? "number" : "",
    draw,
  }));
  const head = element("tr", {}, ...list.map(({ label, className }) => element("th", { className, scope: "col" }, label)));
  const body = rows.map((row) => {
    const cells = list.map(({ label, className, draw }) => {
      const cell = element("td", { className }, draw(row));
      cell.dataset.label = label;
      return cell;
    });
    const line = element("tr", {}, ...cells);
    line.dataset.key = keyOf ? keyOf(row) : (cells[0].textContent ?? "");
    return line;
  });
  return element("div", { className: "table" }, element("table", {}, element("thead", {}, head), element("tbody", {}, ...body)));
}
