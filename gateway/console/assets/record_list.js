// The table of records that paging, the tail and a search share.

import { badge, element, notice } from "./dom.js";
import { count, plural, time } from "./format.js";
import { href } from "./router.js";
import { inlineText, preview } from "./value.js";

/**
 * @typedef {import("./value.js").Field} Field
 * @typedef {number | bigint} Offset
 * @typedef {{partition: number, offset: Offset, timestamp: number | bigint, key: Field, value: Field,
 *   headers: {key: Field, value: Field}[], moreHeaders?: number}} Shown
 * @typedef {{held?: {partition: number, from: Offset, offsets: Offset}[], problems?: {partition: number, error: string}[]}} Omissions
 */

/** @param {Shown} r */
function headerList({ headers, moreHeaders }) {
  const items = headers.map(({ key, value }) => element("li", {}, element("span", { className: "dim" }, inlineText(key)), inlineText(value)));
  const more = moreHeaders ? element("li", {}, badge(plural(moreHeaders, "more header"), "warning")) : "";
  return items.length > 0 ? element("ul", { className: "headers", ariaLabel: "Headers" }, ...items, more) : "";
}

/**
 * @param {string} topic
 * @param {Shown} r
 */
export function recordRow(topic, r) {
  const link = element("a", { href: href("record", { topic, partition: r.partition, offset: r.offset }) }, String(r.offset));
  return element(
    "tr",
    {},
    element("td", { className: "offset" }, link),
    element("td", { className: "partition" }, String(r.partition)),
    element("td", { className: "time" }, time(r.timestamp).replace(" UTC", "")),
    element("td", { className: "key" }, preview(r.key, 64)),
    element("td", { className: "content" }, preview(r.value, 220), headerList(r)),
  );
}

/** @param {HTMLTableSectionElement} body */
export function recordTable(body) {
  const headings = ["Offset", "Partition", "Time (UTC)", "Key", "Value and headers"].map((text) => element("th", { scope: "col" }, text));
  return element("table", { className: "records" }, element("thead", {}, element("tr", {}, ...headings)), body);
}

const mostNotices = 3;

/** @param {Omissions} omissions */
export function omissionNotices({ held = [], problems = [] }) {
  const failed = problems.slice(0, mostNotices).map((p) => notice(`Partition ${p.partition} could not be read. ${p.error}`, "danger"));
  if (problems.length > mostNotices) {
    failed.push(notice(`${plural(problems.length - mostNotices, "more partition")} could not be read.`, "danger"));
  }
  if (held.length === 0) {
    return failed;
  }
  const offsets = held.reduce((sum, h) => sum + Number(h.offsets), 0);
  const where = held.length > 1 ? `in ${count(held.length)} partitions` : `in partition ${held[0].partition}, from offset ${held[0].from} on`;
  return [...failed, notice(`An open transaction holds back up to ${plural(offsets, "record")} ${where}. Those that are committed appear once it ends.`, "warning")];
}
