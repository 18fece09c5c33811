// A table that the server filters and pages. The filter and the page are kept in the URL.

import { get } from "./api.js";
import { button, element } from "./dom.js";
import { count, plural } from "./format.js";
import { live } from "./live.js";
import { remember } from "./router.js";
import { table } from "./table.js";

/**
 * @template T
 * @typedef {{rows: T[], total: number, unfiltered: number, page: number, pageRows: number}} Listing
 */

/**
 * A button at the end of its way stays enabled, since a disabled one would drop the focus.
 * @param {string} text
 * @param {boolean} leadsSomewhere
 * @param {() => unknown} turn
 */
export function pageButton(text, leadsSomewhere, turn) {
  return Object.assign(button(text, () => leadsSomewhere && turn()), { ariaDisabled: String(!leadsSomewhere) });
}

/**
 * @param {Listing<unknown>} listing
 * @param {string} noun
 * @param {(page: number) => void} turnTo
 */
function pager({ total, page, pageRows }, noun, turnTo) {
  const last = Math.ceil(total / pageRows);
  if (last <= 1) {
    return element("div", { className: "pager" }, total > 0 ? plural(total, noun) : "");
  }
  const range = `${count((page - 1) * pageRows + 1)}–${count(Math.min(page * pageRows, total))} of ${plural(total, noun)}`;
  const targets = Object.entries({ First: 1, Previous: Math.max(page - 1, 1), Next: Math.min(page + 1, last), Last: last });
  const buttons = targets.map(([text, target]) => pageButton(text, target !== page, () => turnTo(target)));
  return element("div", { className: "pager" }, range, element("div", { className: "row" }, ...buttons));
}

/**
 * @template T
 * @param {import("./router.js").Visit} visit
 * @param {object} list
 * @param {string} list.api
 * @param {import("./router.js").Params} [list.query]
 * @param {string} list.noun
 * @param {number} [list.intervalMs]
 * @param {string | (() => Promise<Node>)} list.ifEmpty
 * @param {import("./table.js").Columns<T>} list.columns
 * @param {(row: T) => string} [list.keyOf]
 */
export function pagedList({ signal, params }, { api, query, noun, intervalMs = 5000, ifEmpty, columns, keyOf }) {
  const label = `Filter ${noun}s`;
  const filter = element("input", { type: "search", name: "filter", placeholder: label, ariaLabel: label, value: params.get("filter") ?? "" });

  const rows = live(signal, intervalMs, async (turn) => {
    /** @type {Listing<T>} */
    const listing = await get(api, { ...query, filter: params.get("filter"), page: params.get("page") }, turn);
    const isEmpty = listing.unfiltered === 0;
    filter.hidden = isEmpty && !filter.value;
    if (isEmpty && typeof ifEmpty !== "string") {
      return ifEmpty();
    }
    const none = isEmpty ? String(ifEmpty) : `No ${noun} matches “${filter.value}”.`;
    return element("div", {}, table(listing.rows, none, columns, keyOf), pager(listing, noun, turnTo));
  });

  /** @param {number} page */
  async function turnTo(page) {
    remember({ page: page > 1 ? page : "" }, { push: true });
    await rows.refresh();
    filter.scrollIntoView({ block: "nearest" });
  }

  let typing = 0;
  filter.oninput = () => {
    remember({ filter: filter.value, page: "" });
    clearTimeout(typing);
    typing = setTimeout(rows.refresh, 200);
  };
  return Object.assign(element("div", { className: "list" }, filter, rows), { refresh: rows.refresh });
}
