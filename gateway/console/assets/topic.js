import { get } from "./api.js";
import { heading, section, tabs } from "./dom.js";
import { count } from "./format.js";
import { live } from "./live.js";
import { recordBrowser } from "./records.js";
import { href, route } from "./router.js";
import { table } from "./table.js";
import { topicActions } from "./topic_actions.js";

/**
 * @typedef {import("./router.js").Visit} Visit
 * @typedef {{index: number, start: number, end: number, skipped?: number, error?: string}} Partition
 */

/**
 * @param {string} name
 * @param {AbortSignal} signal
 * @returns {Promise<Partition[]>}
 */
const partitionsOf = async (name, signal) => (await get("topic", { name }, signal)).partitions;

/**
 * @param {Visit} visit
 * @param {string} name
 */
function partitionList({ signal }, name) {
  const list = live(signal, 3000, async () =>
    table(await partitionsOf(name, signal), "", {
      Partition: (p) => count(p.index),
      "#Start": (p) => count(p.error ? -1 : p.start),
      "#End": (p) => count(p.error ? -1 : p.end),
      State: (p) => p.error ?? "Available",
    }),
  );
  return [section("", list)];
}

/** @type {{id: string, label: string, draw: (visit: Visit, name: string) => import("./dom.js").Content[]}[]} */
const topicTabs = [
  { id: "records", label: "Records", draw: ({ signal }, name) => [recordBrowser(signal, name, () => partitionsOf(name, signal))] },
  { id: "partitions", label: "Partitions", draw: partitionList },
];

/** @type {import("./router.js").Page} */
export function topicPage(visit) {
  const name = visit.params.get("name") ?? "";
  const current = topicTabs.find((tab) => tab.id === visit.params.get("tab")) ?? topicTabs[0];
  return [
    heading(name, { parent: ["Topics", "topics"], actions: topicActions(name, route) }),
    tabs(topicTabs.map((tab) => [tab.label, href("topic", { name, tab: tab.id }), tab === current])),
    ...current.draw(visit, name),
  ];
}
