import { get } from "./api.js";
import { element, section } from "./dom.js";
import { bytes, count } from "./format.js";
import { live } from "./live.js";
import { table } from "./table.js";

/** @typedef {{entity: string, quota: string, limit: number, rate: number, throttled: boolean}} Quota */

const share = (/** @type {Quota} */ q) => (q.limit > 0 ? q.rate / q.limit : 1);
const standing = (/** @type {Quota} */ q) => (q.throttled ? "throttled" : share(q) >= 0.8 ? "near" : "");

/**
 * @param {Quota} q
 * @param {number} value
 */
function amount(q, value) {
  if (q.quota.includes("percentage")) {
    return `${count(value)}%`;
  }
  return `${q.quota.includes("byte") ? bytes(value) : count(value)}/s`;
}

/**
 * Lists the throttled first, then the others by how close they are.
 * @param {AbortSignal} signal
 * @param {number} [most]
 */
export function quotaSection(signal, most) {
  const list = live(signal, 1000, async () => {
    /** @type {Quota[]} */
    const quotas = (await get("quotas", {}, signal)) ?? [];
    quotas.sort((a, b) => Number(b.throttled) - Number(a.throttled) || share(b) - share(a));
    return table(quotas.slice(0, most), "No quota is in use.", {
      Who: (q) => q.entity,
      Quota: (q) => q.quota,
      "#Now": (q) => amount(q, q.rate),
      "#Limit": (q) => amount(q, q.limit),
      Used: (q) => element("span", {}, element("progress", { className: standing(q), value: Math.min(share(q), 1) }), `${Math.round(100 * share(q))}%`),
      State: (q) => element("span", { className: standing(q) }, { throttled: "Throttled", near: "Near the limit", "": "Within the limit" }[standing(q)]),
    });
  });
  return section("Quotas and throttling", list);
}
