// What paging, the tail and a search all tell the server: which records, and from where.

import { choice, element, field } from "./dom.js";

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
