import { get, live } from "./api.js";
import { count, element, firstRows, link, section, table } from "./dom.js";
import { recordBrowser } from "./records.js";

/**
 * @typedef {{index: number, start: number, end: number, skipped?: number, error?: string}} Partition
 * @typedef {{name: string, partitions: Partition[]}} Topic
 */

/** @param {AbortSignal} signal */
export function topicList(signal) {
  const list = live(signal, 3000, async () => {
    /** @type {Topic[] | null} */
    const topics = await get("topics", firstRows, signal);
    return table(topics, "There are no topics that you may see.", {
      Topic: (t) => link("topics", t.name),
      "#Partitions": (t) => count(t.partitions.length),
      "#Offsets held": (t) => count(t.partitions.reduce((sum, p) => sum + p.end - p.start - (p.skipped ?? 0), 0)),
      "#Unavailable": (t) => count(t.partitions.filter((p) => p.error).length),
    });
  });
  return [section("Topics", list)];
}

/**
 * @param {AbortSignal} signal
 * @param {string} name
 */
export function topicPage(signal, name) {
  /** @returns {Promise<Partition[]>} */
  const partitions = async () => (await get("topics", { name }, signal))[0].partitions;
  const list = live(signal, 3000, async () =>
    table(await partitions(), "", {
      "#Partition": (p) => count(p.index),
      "#Start": (p) => count(p.error ? -1 : p.start),
      "#End": (p) => count(p.error ? -1 : p.end),
      State: (p) => p.error ?? "Available",
    }),
  );
  return [element("h1", {}, name), recordBrowser(signal, name, partitions), section("Partitions", list)];
}
