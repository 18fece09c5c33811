import { ApiError, get } from "./api.js";
import { badge, element, heading, note, section, tabs } from "./dom.js";
import { count, plural } from "./format.js";
import { pagedList } from "./list.js";
import { live } from "./live.js";
import { recordBrowser } from "./records.js";
import { href, route } from "./router.js";
import { searchTab } from "./search.js";
import { topicActions } from "./topic_actions.js";
import { topicConfigs } from "./topic_configs.js";

/**
 * @typedef {import("./router.js").Visit} Visit
 * @typedef {import("./record_list.js").Offset} Offset
 * @typedef {{index: number, start: Offset, end: Offset, offsets: Offset, error?: string}} Partition
 */

/**
 * @param {Visit} visit
 * @param {string} name
 */
function partitionList(visit, name) {
  /** @type {import("./table.js").Columns<Partition>} */
  const columns = {
    Partition: (p) => element("a", { href: href("topic", { name, partition: p.index }) }, `Partition ${p.index}`),
    State: (p) => (p.error ? badge(p.error, "danger") : badge("Available", "good")),
    "#First offset": (p) => (p.error ? "–" : String(p.start)),
    "#Next offset": (p) => (p.error ? "–" : String(p.end)),
    "#Offsets held": (p) => (p.error ? "–" : count(p.offsets)),
  };
  return [section("", pagedList(visit, { api: "partitions", query: { name }, noun: "partition", ifEmpty: "", columns }))];
}

/** @type {{id: string, label: string, draw: (visit: Visit, name: string) => import("./dom.js").Content[]}[]} */
const topicTabs = [
  { id: "records", label: "Records", draw: recordBrowser },
  { id: "search", label: "Search", draw: searchTab },
  { id: "partitions", label: "Partitions", draw: partitionList },
  { id: "configs", label: "Configs", draw: topicConfigs },
];

/** @type {import("./router.js").Page} */
export function topicPage(visit) {
  const name = visit.params.get("name") ?? "";
  const current = topicTabs.find((tab) => tab.id === visit.params.get("tab")) ?? topicTabs[0];
  const top = heading(name, { parent: ["Topics", "topics"], actions: topicActions(name, route) });
  const content = element("div", {}, tabs(topicTabs.map((tab) => [tab.label, href("topic", { name, tab: tab.id }), tab === current])), ...current.draw(visit, name));

  // While the topic is missing or forbidden, the sentence that says so is all there is to see.
  const summary = live(visit.signal, 3000, async (turn) => {
    /** @type {import("./topics.js").Summary} */
    const { partitions, offsets, unavailable } = await get("topic", { name }, turn).catch((error) => {
      if (error instanceof ApiError && !error.isPassing) {
        content.remove();
        top.lastElementChild?.replaceChildren();
      }
      throw error;
    });
    if (!content.isConnected) {
      route();
    }
    return note(`${plural(partitions, "partition")}, holding ${plural(offsets, "offset")} `, unavailable > 0 ? badge(`${count(unavailable)} unavailable`, "danger") : "");
  });
  return [top, Object.assign(summary, { className: "summary" }), content];
}
