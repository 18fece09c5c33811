// What paging, the tail and a search all tell the server: which records, and from where.

import { ApiError } from "./api.js";
import { choice, element, field } from "./dom.js";

/** A cursor has an offset for each partition, and the server takes 16 KiB of a request's headers. */
const longestCursor = 14_000;

/** @param {string | null} cursor */
export function fitting(cursor) {
  if (cursor && cursor.length > longestCursor) {
    throw new ApiError(400, "This topic has records in too many partitions to go through all of them at once. Choose a partition.");
  }
  return cursor;
}

/**
 * Takes the text of a datetime-local input as UTC. What is no time is passed on, for the server to refuse.
 * @param {string | null} text
 */
export function millisOf(text) {
  const millis = Date.parse(`${text}Z`);
  return Number.isNaN(millis) ? text : Math.max(millis, 0);
}

/**
 * The inputs that say what to read, here and in a search.
 * @param {URLSearchParams} params
 */
export function scopeFields(params) {
  const partition = element("input", { name: "partition", inputMode: "numeric", placeholder: "All", value: params.get("partition") ?? "" });
  const isolation = choice("uncommitted", { "": "Committed", yes: "Open and aborted too" }, params.get("uncommitted"));
  return [field("Partition", partition), field("Transactions", isolation)];
}

/** @param {URLSearchParams} params */
export const scopeOf = (params) => ({ topic: params.get("name"), partition: params.get("partition")?.trim(), uncommitted: params.get("uncommitted") });
