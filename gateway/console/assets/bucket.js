import { get } from "./api.js";
import { badge, element, facts, heading, note, notice, section } from "./dom.js";
import { bytes, count, seconds } from "./format.js";
import { live } from "./live.js";
import { table } from "./table.js";

/**
 * How the server stands with its bucket. Requests and bytes are totals since it started.
 * @typedef {{url: string, leader: string, leading: boolean, term: number, problem: string, complete: boolean, unshippedSeconds: number,
 *   localBytes: number, evictedBytes: number, requests: Record<string, number>, failures: Record<string, number>, sentBytes: number, receivedBytes: number}} Bucket
 */

/** @param {Bucket} b */
function standing(b) {
  if (b.problem) {
    return badge("Failing", "danger");
  }
  return b.complete ? badge("Shipping", "good") : badge("Making the first upload", "warning");
}

/** @param {Bucket} b */
export function bucketFacts(b) {
  const figures = facts({
    Prefix: b.url,
    Leader: b.leading ? `${b.leader} (this server)` : b.leader || "Not known",
    State: standing(b),
    "Oldest unshipped commit": b.unshippedSeconds > 0 ? seconds(b.unshippedSeconds) : "None",
  });
  return element("div", {}, figures, b.problem ? notice(b.problem, "danger") : "");
}

/** @param {Bucket} b */
function details(b) {
  const data = facts({ "On the disk": bytes(b.localBytes), "Only in the bucket": bytes(b.evictedBytes), Uploaded: bytes(b.sentBytes), Downloaded: bytes(b.receivedBytes) });
  const requests = table(Object.keys(b.requests), "None has been made.", {
    Request: (kind) => kind,
    "#Made": (kind) => count(b.requests[kind]),
    "#Failed": (kind) => count(b.failures[kind] ?? 0),
  });
  return element(
    "div",
    {},
    section("", bucketFacts(b), note(`This is term ${count(b.term)}. The term grows each time that a server takes the lead.`)),
    element("div", { className: "grid" }, section("Data", data), section("Requests since this server started", requests)),
  );
}

/** @type {import("./router.js").Page} */
export function bucketPage({ signal }) {
  const body = live(signal, 2000, async (turn) => {
    const { bucket } = await get("activity", {}, turn);
    return bucket ? details(bucket) : note("There is no bucket to show.");
  });
  return [heading("Bucket"), body];
}

/**
 * All that a server can show while another leads. It has no data yet, and so no users either.
 * @param {{url: string, leader: string, reason: string}} following
 */
export function followerPage({ url, leader, reason }) {
  const figures = facts({ Prefix: url, Leader: leader || "Not known", State: badge("Following", "info") });
  const advice = note("Topics and groups are in the leader’s console. This page becomes the console if this server takes over.");
  return [heading("This server does not lead"), section("", figures, leader ? "" : notice(reason, "warning"), advice)];
}
