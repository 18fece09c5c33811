// Builds elements. Strings only ever become text nodes, never markup.

/** @typedef {Node | string} Content */

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 * @param {Content[]} children
 * @returns {HTMLElementTagNameMap[K]}
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  made.append(...children);
  return made;
}

/** @param {string} text */
export const note = (text) => element("p", { className: "dim" }, text);

/**
 * @param {string} page
 * @param {string} name
 */
export const link = (page, name) => element("a", { href: `#/${page}?${new URLSearchParams({ name })}` }, name);

/**
 * @param {string} title
 * @param {Content[]} children
 */
export const section = (title, ...children) => element("section", {}, element("h2", {}, title), ...children);

const maxRows = 1000;

/** Asks for what a table shows, and for one row more to tell whether that is all. */
export const firstRows = { limit: String(maxRows + 1) };

/**
 * A heading that starts with "#" is that of a column of numbers.
 * @template T
 * @param {T[] | null} rows
 * @param {string} ifEmpty
 * @param {Record<string, (row: T) => Content>} columns
 */
export function table(rows, ifEmpty, columns) {
  if (!rows?.length) {
    return note(ifEmpty);
  }
  const list = Object.entries(columns).map(([heading, cell]) => ({
    heading: heading.replace(/^#/, ""),
    className: heading.startsWith("#") ? "number" : "",
    cell,
  }));
  const head = element("tr", {}, ...list.map(({ heading, className }) => element("th", { className }, heading)));
  const body = rows.slice(0, maxRows).map((row) => element("tr", {}, ...list.map(({ cell, className }) => element("td", { className }, cell(row)))));
  const made = element("table", {}, element("thead", {}, head), element("tbody", {}, ...body));
  const total = rows.length > maxRows + 1 ? ` of ${count(rows.length)}` : "";
  return rows.length > maxRows ? element("div", {}, made, note(`The first ${count(maxRows)}${total}.`)) : made;
}

/** @param {number} n Negative if unknown. */
export const count = (n) => (n < 0 ? "–" : n.toLocaleString("en", { maximumFractionDigits: 1 }));

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return `${count(n / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} s */
export const seconds = (s) => (s >= 1 ? `${count(s)} s` : s >= 0.001 ? `${count(s * 1e3)} ms` : `${count(Math.round(s * 1e6))} µs`);

/** @param {number | string} when */
export function time(when) {
  const date = new Date(when);
  return Number.isNaN(date.getTime()) || when === -1 ? "–" : date.toISOString().replace("T", " ").replace("Z", " UTC");
}
