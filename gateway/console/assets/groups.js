import { badge, heading, section, tabs } from "./dom.js";
import { count } from "./format.js";
import { pagedList } from "./list.js";
import { href, link } from "./router.js";

/** @typedef {{name: string, isShare: boolean, state: string, lag: number, members: number}} Summary */

/** @param {Summary} group */
export const kindOf = (group) => (group.isShare ? "Share group" : "Consumer group");

/** @param {Summary} group */
export const stateOf = ({ state }) => badge(state, state === "Stable" ? "good" : state === "Empty" ? "" : "warning");

/** @type {import("./table.js").Columns<Summary>} */
const columns = {
  Group: (g) => link("group", g.name),
  Kind: kindOf,
  State: stateOf,
  "#Members": (g) => count(g.members),
  "#Lag": (g) => count(g.lag),
};

const types = { "": "All", consumer: "Consumer groups", share: "Share groups" };

/** @type {import("./router.js").Page} */
export function groupList(visit) {
  const type = visit.params.get("type") ?? "";
  const noun = type === "share" || type === "consumer" ? `${type} group` : "group";
  const ifEmpty = `There is no ${noun} to show. One appears here once a consumer has joined it.`;
  return [
    heading("Groups"),
    tabs(Object.entries(types).map(([id, label]) => [label, href("groups", { type: id }), id === type])),
    section("", pagedList(visit, { api: "groups", query: { type }, noun, intervalMs: 3000, ifEmpty, columns })),
  ];
}
