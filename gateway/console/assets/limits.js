import { badge, heading, note, section } from "./dom.js";
import { bytes, count } from "./format.js";
import { pagedList } from "./list.js";
import { meter } from "./meter.js";

/** @typedef {{name: string, used: number, max: number, refusals: number}} Limit */

/**
 * @param {Limit} limit
 * @param {number} n
 */
const amount = ({ name }, n) => (/(memory|bytes)$/.test(name) ? bytes(n) : count(n));

/** @type {import("./table.js").Columns<Limit>} */
const columns = {
  Limit: (l) => l.name,
  "#In use": (l) => amount(l, l.used),
  "#Most": (l) => amount(l, l.max),
  Used: (l) => meter(l.max > 0 ? l.used / l.max : 1),
  "#Refusals": (l) => (l.refusals > 0 ? badge(count(l.refusals), "danger") : "0"),
};

/** @type {import("./router.js").Page} */
export const limitList = (visit) => [
  heading("Shared limits"),
  section(
    "",
    pagedList(visit, { api: "limits", noun: "limit", intervalMs: 3000, ifEmpty: "There are no limits.", columns }),
    note("All clients of this server share these. A name with a dot is the setting that raises the limit. Refusals are counted since the server started."),
  ),
];
