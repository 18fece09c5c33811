import { get } from "./api.js";
import { bucketFacts } from "./bucket.js";
import { chart, points } from "./chart.js";
import { element, heading, note, section } from "./dom.js";
import { bytes, count, seconds } from "./format.js";
import { live } from "./live.js";
import { quotaColumns, quotaKey } from "./quotas.js";
import { href } from "./router.js";
import { table } from "./table.js";
import { user } from "./user.js";
import { welcome } from "./welcome.js";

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

/** @param {AbortSignal} signal */
async function drawActivity(signal) {
  /** @type {Activity} */
  const now = await get("activity", {}, signal);
  const gap = now.seconds - (history.at(-1)?.seconds ?? 0);
  // After a restart or a pause, the readings no longer join up.
  history = gap > 0 && gap < 10 ? [...history.slice(-points), now] : [now];
  const hasSynced = Boolean(now.sync?.at(-1)); // A gateway in front of a cluster never does.
  const latencies = isTenant() ? [] : [latency("Produce latency", "produce"), hasSynced ? latency("Sync latency", "sync") : ""];
  const charts = element("div", { className: "charts" }, throughput("Received", "received"), throughput("Sent", "sent"), ...latencies);
  return element("div", {}, charts, now.bucket ? section("Bucket", bucketFacts(now.bucket)) : "");
}

const shownQuotas = 8;

/** @param {AbortSignal} signal */
async function drawQuotas(signal) {
  /** @type {import("./list.js").Listing<import("./quotas.js").Quota>} */
  const { rows, total } = await get("quotas", {}, signal);
  const more = total > shownQuotas ? note(element("a", { href: href("quotas") }, `All ${count(total)} quotas`)) : "";
  return element("div", {}, table(rows.slice(0, shownQuotas), "No quota is set.", quotaColumns, quotaKey), more);
}

/**
 * Says how to connect, until there is a topic.
 * @param {AbortSignal} signal
 */
function firstSteps(signal) {
  const hasTopics = new AbortController();
  const steps = live(AbortSignal.any([signal, hasTopics.signal]), 3000, async (turn) => {
    if ((await get("topics", {}, turn)).total > 0) {
      hasTopics.abort();
      steps.remove();
    }
    return section("", await welcome(turn));
  });
  return steps;
}

/** @type {import("./router.js").Page} */
export function overview({ signal }) {
  const quotas = user.pages.quotas ? section("Quotas and throttling", live(signal, 1000, drawQuotas)) : "";
  return [heading("Overview"), user.pages.topics ? firstSteps(signal) : "", live(signal, 1000, drawActivity), quotas];
}
