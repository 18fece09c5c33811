import { get } from "./api.js";
import { badge, element, facts, heading, section, tabs } from "./dom.js";
import { bytes, count } from "./format.js";
import { pagedList } from "./list.js";
import { liveSubject } from "./live_subject.js";
import { meter } from "./meter.js";
import { quotaTable } from "./quotas.js";
import { href, link } from "./router.js";
import { table } from "./table.js";
import { user } from "./user.js";

/**
 * A tenant or a member.
 * @typedef {{name: string, configs: Record<string, string | undefined>}} Resource
 * @typedef {import("./router.js").Visit} Visit
 */

/** What can be limited, by its label. */
const limited = { Partitions: "partitions", Stored: "stored.bytes", Connections: "connections", Groups: "groups", Schemas: "schemas" };

/**
 * @param {Resource} tenant
 * @param {string} thing
 */
function use({ configs }, thing) {
  const show = thing.endsWith("bytes") ? bytes : count;
  const [used, most] = [configs[`use.${thing}`], configs[`max.${thing}`]];
  const text = used === undefined ? "–" : show(Number(used));
  return most === undefined ? text : meter(Number(most) > 0 ? Number(used ?? 0) / Number(most) : 1, `${text} of ${show(Number(most))}`);
}

/** @type {(tenant: Resource, things: string) => string} */
const holds = ({ configs }, things) => count(Number(configs[`holds.${things}`] ?? -1));

/** @param {Resource} tenant */
const deletion = ({ configs }) => (configs.deleted === "true" ? badge("Being deleted", "danger") : "");

/** @type {import("./table.js").Columns<Resource>} */
const columns = {
  Tenant: (t) => element("span", {}, link("tenant", t.name), " ", deletion(t)),
  "#Users": (t) => holds(t, "users"),
  "#Topics": (t) => holds(t, "topics"),
  ...Object.fromEntries(Object.entries(limited).map(([label, thing]) => [label, (/** @type {Resource} */ t) => use(t, thing)])),
};

/** @type {import("./router.js").Page} */
export function tenantList(visit) {
  const ifEmpty = "There are no tenants. “sluice tenant set NAME” gives a team a cluster of its own.";
  return [heading("Tenants"), section("", pagedList(visit, { api: "tenants", noun: "tenant", ifEmpty, columns, keyOf: (t) => t.name }))];
}

/** @param {Resource} tenant */
function summary(tenant) {
  const contents = { Topics: holds(tenant, "topics"), Subjects: holds(tenant, "subjects"), Users: holds(tenant, "users"), ACLs: holds(tenant, "acls") };
  const uses = Object.fromEntries(Object.entries(limited).map(([label, thing]) => [label, use(tenant, thing)]));
  const rules = Object.entries(tenant.configs).filter(([name]) => /^(topic|quota)\./.test(name));
  return element(
    "div",
    {},
    deletion(tenant),
    facts(user.tenant ? contents : { Prefix: tenant.configs.prefix ?? "", ...contents }),
    element(
      "div",
      { className: "grid" },
      section("Use of limits", facts(uses)),
      section("Rules and rates", table(rules, "The tenant has no rules for topics, and no quota.", { Setting: ([name]) => name, Value: ([, value]) => value ?? "" })),
    ),
  );
}

/**
 * @param {Visit} visit
 * @param {string} name
 */
function memberList(visit, name) {
  /** @type {import("./table.js").Columns<Resource>} */
  const shown = { User: (m) => m.name, Role: (m) => (m.configs.owner === "true" ? badge("Owner", "info") : "Member") };
  return pagedList(visit, { api: "tenant/members", query: { name }, noun: "user", ifEmpty: "The tenant has no users.", columns: shown });
}

/** @type {import("./router.js").Page} */
export function tenantPage(visit) {
  const name = visit.params.get("name") ?? "";
  const showsQuotas = visit.params.get("tab") === "quotas";
  /** @type {Parameters<typeof tabs>[0]} */
  const parts = [
    ["Users", href("tenant", { name }), !showsQuotas],
    ["Quotas", href("tenant", { name, tab: "quotas" }), showsQuotas],
  ];
  const details = (/** @type {Visit} */ part) => [tabs(user.pages.quotas ? parts : parts.slice(0, 1)), section("", (showsQuotas ? quotaTable : memberList)(part, name))];
  return [heading(name, { parent: ["Tenants", "tenants"] }), ...liveSubject(visit, 5000, (signal) => get("tenant", { name }, signal), summary, details)];
}
