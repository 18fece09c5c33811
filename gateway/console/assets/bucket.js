import { element, section } from "./dom.js";
import { bytes, count, seconds } from "./format.js";
import { table } from "./table.js";

/**
 * How the server stands with its bucket. Requests and bytes are totals since it started.
 * @typedef {{url: string, leader: string, problem: string, complete: boolean, unshippedSeconds: number,
 *   localBytes: number, evictedBytes: number, requests: Record<string, number>, sentBytes: number, receivedBytes: number}} Bucket
 */

/** @param {Bucket} b */
function standing(b) {
  if (b.problem) {
    return element("span", { className: "throttled" }, b.problem);
  }
  return b.complete ? "Shipping" : element("span", { className: "near" }, "Making the first upload");
}

/** @param {Bucket} bucket */
export function bucketSection(bucket) {
  const state = table([bucket], "", {
    Prefix: (b) => b.url,
    Leader: (b) => b.leader,
    State: standing,
    "#Oldest unshipped commit": (b) => (b.unshippedSeconds > 0 ? seconds(b.unshippedSeconds) : "None"),
    "#On the disk": (b) => bytes(b.localBytes),
    "#Only in the bucket": (b) => bytes(b.evictedBytes),
  });
  const traffic = table([bucket], "", {
    "#PUT requests": (b) => count(b.requests.PUT),
    "#GET requests": (b) => count(b.requests.GET),
    "#LIST requests": (b) => count(b.requests.LIST),
    "#DELETE requests": (b) => count(b.requests.DELETE),
    "#Uploaded": (b) => bytes(b.sentBytes),
    "#Downloaded": (b) => bytes(b.receivedBytes),
  });
  return section("Bucket", state, traffic);
}
