import { badge, element, heading, section } from "./dom.js";
import { bytes, count, plural, span, toTheSecond } from "./format.js";
import { pagedList } from "./list.js";
import { meter, near } from "./meter.js";

/** @typedef {{entity: string, quota: string, limit: number, rate: number, debt: number, debtSeconds: number, throttled: boolean}} Quota */

/**
 * @param {Quota} q
 * @param {number} value
 */
function perSecond({ quota }, value) {
  if (quota.includes("percentage")) {
    return `${count(value)}%`;
  }
  return `${quota.includes("byte") ? bytes(value) : count(value)}/s`;
}

/** @type {Record<string, string>} */
const counted = { request_rate: "request", controller_mutation_rate: "partition", connection_creation_rate: "connection" };

/** @param {Quota} q */
function debtOf({ quota, debt }) {
  if (quota.includes("percentage")) {
    return `${span(debt / 100)} of work`;
  }
  return quota.includes("byte") ? bytes(Math.ceil(debt)) : plural(Math.ceil(debt), counted[quota]);
}

/**
 * A large request is let through whole and paid for afterwards, so a client can be throttled while it sends nothing.
 * @param {Quota} q
 */
function state(q) {
  if (q.throttled) {
    const ends = toTheSecond(Date.now() + 1000 * q.debtSeconds);
    const when = q.debtSeconds < 3600 ? ends.slice(11) : ends;
    const why = q.debt > 0 ? `${debtOf(q)} over the limit. Ends in ${span(q.debtSeconds)}, at ${when}, unless more is used.` : "It was held back a moment ago.";
    return element("div", { className: "why" }, badge("Throttled", "danger"), element("small", {}, why));
  }
  if (q.limit < 0) {
    return badge("Exempt");
  }
  if (q.rate === 0) {
    return badge(/\*$|^\*:|^default$/.test(q.entity) ? "Default" : "Idle");
  }
  return q.rate >= near * q.limit ? badge("Near the limit", "warning") : badge("Within the limit", "good");
}

/** @type {import("./table.js").Columns<Quota>} */
export const quotaColumns = {
  Who: (q) => q.entity,
  Quota: (q) => q.quota,
  "#Now": (q) => (q.throttled && q.rate === 0 ? "Waiting" : perSecond(q, q.rate)),
  "#Limit": (q) => (q.limit < 0 ? "None" : perSecond(q, q.limit)),
  Used: (q) => (q.throttled ? meter(1, "All") : meter(Math.max(q.rate / q.limit, 0))),
  State: state,
};

/** @param {Quota} q */
export const quotaKey = (q) => `${q.entity} ${q.quota}`;

/**
 * @param {import("./router.js").Visit} visit
 * @param {string} [tenant]
 */
export function quotaTable(visit, tenant) {
  const ifEmpty = "No quota is set. “sluice quota set” sets one.";
  return pagedList(visit, { api: "quotas", query: { tenant }, noun: "quota", intervalMs: 1000, ifEmpty, columns: quotaColumns, keyOf: quotaKey });
}

/** @type {import("./router.js").Page} */
export const quotaList = (visit) => [heading("Quotas"), section("", quotaTable(visit))];
