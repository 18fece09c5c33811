import { badge, element, heading, section } from "./dom.js";
import { count } from "./format.js";
import { pagedList } from "./list.js";
import { link } from "./router.js";
import { topicListActions } from "./topic_actions.js";
import { welcome } from "./welcome.js";

/** @typedef {{name: string, partitions: number, offsets: number | bigint, unavailable: number}} Summary */

/** @type {import("./table.js").Columns<Summary>} */
const columns = {
  Topic: (t) => element("span", {}, link("topic", t.name), " ", t.unavailable > 0 ? badge(`${count(t.unavailable)} unavailable`, "danger") : ""),
  "#Partitions": (t) => count(t.partitions),
  "#Offsets held": (t) => count(t.offsets),
};

/** @type {import("./router.js").Page} */
export function topicList(visit) {
  const list = pagedList(visit, { api: "topics", noun: "topic", ifEmpty: () => welcome(visit.signal), columns, keyOf: (t) => t.name });
  return [heading("Topics", { actions: topicListActions() }), section("", list)];
}
