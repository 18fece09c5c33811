import { get } from "./api.js";
import { button, element, facts, heading, section, tabs } from "./dom.js";
import { count } from "./format.js";
import { resetOffsets } from "./group_reset.js";
import { kindOf, stateOf } from "./groups.js";
import { pagedList } from "./list.js";
import { liveSubject } from "./live_subject.js";
import { href, link, route } from "./router.js";
import { user } from "./user.js";

/**
 * @typedef {import("./router.js").Visit} Visit
 * @typedef {import("./groups.js").Summary & {topics: string[], mayReset: boolean}} Group
 * @typedef {{topic: string, partition: number, committed: number, end: number, lag: number, clientIds: string[]}} Progress
 * @typedef {{id: string, clientId: string, host: string, partitions: number}} Member
 */

/**
 * An offset that the group has yet to read leads to its record.
 * @param {Progress} p
 */
const position = ({ topic, partition, committed, lag }) =>
  committed >= 0 && lag > 0 ? element("a", { href: href("record", { topic, partition, offset: committed }) }, count(committed)) : count(committed);

/**
 * @param {Visit} visit
 * @param {Group} group
 */
function offsetList(visit, { name, isShare }) {
  /** @type {import("./table.js").Columns<Progress>} */
  const columns = {
    Topic: (p) => link("topic", p.topic),
    "#Partition": (p) => count(p.partition),
    [isShare ? "#Start" : "#Committed"]: position,
    "#End": (p) => count(p.end),
    "#Lag": (p) => count(p.lag),
    "Read by": (p) => p.clientIds.join(", ") || "–",
  };
  const keyOf = (/** @type {Progress} */ p) => `${p.topic} ${p.partition}`;
  return pagedList(visit, { api: "group/offsets", query: { name }, noun: "partition", intervalMs: 2000, ifEmpty: "The group has no offsets.", columns, keyOf });
}

/**
 * @param {Visit} visit
 * @param {Group} group
 */
function memberList(visit, { name }) {
  /** @type {import("./table.js").Columns<Member>} */
  const columns = { Member: (m) => m.id, "Client id": (m) => m.clientId || "–", Host: (m) => m.host, "#Partitions": (m) => count(m.partitions) };
  return pagedList(visit, { api: "group/members", query: { name }, noun: "member", intervalMs: 2000, ifEmpty: "The group has no members now.", columns });
}

/** @param {Group} group */
function summary(group) {
  const reset = button("Reset offsets", async () => (await resetOffsets(group)) && route());
  const figures = facts({ Kind: kindOf(group), State: stateOf(group), Members: count(group.members), Lag: count(group.lag) });
  return element("div", { className: "figures" }, figures, group.mayReset && !user.whyNoChanges ? reset : "");
}

/** @type {import("./router.js").Page} */
export function groupPage(visit) {
  const name = visit.params.get("name") ?? "";
  const showsMembers = visit.params.get("tab") === "members";
  const details = (/** @type {Visit} */ part, /** @type {Group} */ group) => [
    tabs([
      ["Offsets", href("group", { name }), !showsMembers],
      ["Members", href("group", { name, tab: "members" }), showsMembers],
    ]),
    section("", (showsMembers ? memberList : offsetList)(part, group)),
  ];
  return [heading(name, { parent: ["Groups", "groups"] }), ...liveSubject(visit, 2000, (signal) => get("group", { name }, signal), summary, details)];
}
