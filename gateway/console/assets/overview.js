import { get } from "./api.js";
import { bucketSection } from "./bucket.js";
import { chart, points } from "./chart.js";
import { element } from "./dom.js";
import { bytes, seconds } from "./format.js";
import { live } from "./live.js";
import { quotaSection } from "./quotas.js";

/**
 * Totals since the server started. A histogram counts the observations up to each bound.
 * @typedef {{seconds: number, received: Record<string, number>, sent: Record<string, number>,
 *   bounds: number[], produce: number[], sync: number[], bucket?: import("./bucket.js").Bucket}} Activity
 */

/** @type {Activity[]} */
let history = [];

/**
 * Estimates a quantile of what was observed between two readings.
 * @param {number[]} bounds
 * @param {number[]} before
 * @param {number[]} after
 * @param {number} q
 */
function quantile(bounds, before, after, q) {
  const counts = after.map((n, i) => n - before[i]);
  const rank = q * counts[counts.length - 1];
  const i = counts.findIndex((n) => n >= rank);
  const [lowCount, lowBound] = i > 0 ? [counts[i - 1], bounds[i - 1]] : [0, 0];
  return rank > 0 ? lowBound + ((bounds[i] - lowBound) * (rank - lowCount)) / (counts[i] - lowCount) : Number.NaN;
}

/** A tenant is shown the bytes of its own records, and no durations. */
const isTenant = () => "records" in history[0].received;

/** @param {(before: Activity, after: Activity) => number} value */
const series = (value) => history.slice(1).map((after, i) => value(history[i], after));

/**
 * @param {string} title
 * @param {"received" | "sent"} direction
 */
function throughput(title, direction) {
  const of = (/** @type {string} */ protocol) => series((a, b) => (b[direction][protocol] - a[direction][protocol]) / (b.seconds - a.seconds));
  /** @type {Record<string, number[]>} */
  const lines = isTenant() ? { Records: of("records") } : { Kafka: of("kafka"), Native: of("native") };
  return chart(title, lines, (n) => `${bytes(n)}/s`, 1024);
}

/**
 * @param {string} title
 * @param {"produce" | "sync"} what
 */
function latency(title, what) {
  const at = (/** @type {number} */ q) => series((a, b) => quantile(b.bounds, a[what], b[what], q));
  return chart(title, { Median: at(0.5), "99th percentile": at(0.99) }, seconds, 0.001);
}

/** @type {import("./router.js").Page} */
export function overview({ signal }) {
  const charts = live(signal, 1000, async () => {
    /** @type {Activity} */
    const now = await get("activity", {}, signal);
    const gap = now.seconds - (history.at(-1)?.seconds ?? 0);
    // After a restart or a pause, the readings no longer join up.
    history = gap > 0 && gap < 10 ? [...history.slice(-points), now] : [now];
    const drawn = element(
      "div",
      { className: "charts" },
      throughput("Received", "received"),
      throughput("Sent", "sent"),
      ...(isTenant() ? [] : [latency("Produce latency", "produce"), latency("Sync latency", "sync")]),
    );
    return now.bucket ? element("div", {}, drawn, bucketSection(now.bucket)) : drawn;
  });
  return [charts, quotaSection(signal, 8)];
}
