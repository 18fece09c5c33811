import { get } from "./api.js";
import { element, heading, section } from "./dom.js";
import { count } from "./format.js";
import { live } from "./live.js";
import { link } from "./router.js";
import { table } from "./table.js";

/**
 * @typedef {{topic: string, partition: number, committed: number, end: number, lag: number, member: string}} Progress
 * @typedef {{name: string, isShare: boolean, state: string, lag: number, members: {id: string, clientId: string, host: string}[],
 *   partitions: Progress[]}} Group
 */

/** @param {Group} group */
const kindOf = (group) => (group.isShare ? "Share group" : "Consumer group");

/** @type {import("./router.js").Page} */
export function groupList({ signal }) {
  const list = live(signal, 3000, async () => {
    /** @type {Group[] | null} */
    const groups = await get("groups", { limit: 1000 }, signal);
    return table(groups, "There are no groups that you may see.", {
      Group: (g) => link("group", g.name),
      State: (g) => g.state,
      "#Members": (g) => count(g.members.length),
      "#Lag": (g) => count(g.lag),
      Kind: kindOf,
    });
  });
  return [section("Groups", list)];
}

/** @type {import("./router.js").Page} */
export function groupPage({ signal, params }) {
  const name = params.get("name") ?? "";
  const details = live(signal, 2000, async () => {
    /** @type {Group[]} */
    const [group] = await get("groups", { name }, signal);
    const members = table(group.members, "The group has no members now.", {
      Member: (m) => m.id,
      "Client id": (m) => m.clientId,
      Host: (m) => m.host,
    });
    const partitions = table(group.partitions, "The group has no offsets.", {
      Topic: (p) => link("topic", p.topic),
      "#Partition": (p) => count(p.partition),
      [group.isShare ? "#Start" : "#Committed"]: (p) => count(p.committed),
      "#End": (p) => count(p.end),
      "#Lag": (p) => count(p.lag),
      [group.isShare ? "Members" : "Member"]: (p) => p.member || "–",
    });
    const kind = element("p", {}, kindOf(group));
    return element("div", {}, kind, section(`Members (${group.state})`, members), section(`Lag: ${count(group.lag)}`, partitions));
  });
  return [heading(name, { parent: ["Groups", "groups"] }), details];
}
