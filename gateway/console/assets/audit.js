import { get } from "./api.js";
import { badge, button, choice, element, field, heading, section } from "./dom.js";
import { count, time } from "./format.js";
import { smallInput } from "./input_rows.js";
import { pageButton } from "./list.js";
import { live } from "./live.js";
import { remember } from "./router.js";
import { table } from "./table.js";
import { user } from "./user.js";

/**
 * @typedef {{id: string, timestamp: number, user?: string, address?: string, protocol?: string, client_id?: string, action: string,
 *   resource_type?: string, resource?: string, details?: Record<string, string>, result: string, error?: string, count: number}} Entry
 */

/** @type {Record<string, import("./dom.js").Tone>} */
const tones = { ok: "good", denied: "danger", failed: "danger", unknown: "warning" };

/** @type {(text: import("./dom.js").Content, below?: string) => Node} */
const withNote = (text, below) => element("div", { className: "why" }, text, below ? element("small", {}, below) : "");

/** @type {import("./table.js").Columns<Entry>} */
const columns = {
  Time: (e) => element("time", {}, time(e.timestamp)),
  User: (e) => withNote(e.user || "–", [e.address, e.protocol, e.client_id].filter(Boolean).join(" · ")),
  Action: (e) => withNote(e.action, e.count > 1 ? `${count(e.count)} times` : ""),
  Resource: (e) => withNote(`${e.resource_type ?? ""} ${e.resource ?? ""}`, Object.entries(e.details ?? {}).map(([name, value]) => `${name}=${value}`).join(" ")),
  Result: (e) => withNote(badge(e.result, tones[e.result]), e.error),
};

/**
 * @param {URLSearchParams} params
 * @param {(conditions: Record<string, string>) => void} search
 */
function conditionForm(params, search) {
  const text = (/** @type {string} */ name, /** @type {string} */ example) => smallInput(name, example, { value: params.get(name) ?? "", ariaLabel: null });
  const form = element(
    "form",
    { className: "conditions" },
    field("User", text("user", "Anybody")),
    field("Action", text("action", "topic, login, …")),
    field("Resource", text("resource", "Any name")),
    user.tenant || !user.name ? "" : field("Tenant", text("tenant", "Any")),
    field("Result", choice("result", { "": "Any", ok: "ok", denied: "denied", failed: "failed", unknown: "unknown" }, params.get("result"))),
    field("Since", text("since", "24h, or a date")),
    field("Until", text("until", "Now")),
    element("button", { className: "primary" }, "Search"),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    search(Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value).trim()])));
  };
  return form;
}

/**
 * The trail is read on request only, since a search may have to go through all of it.
 * @type {import("./router.js").Page}
 */
export function auditPage({ signal, params }) {
  /** @param {import("./router.js").Params} changes */
  async function show(changes) {
    remember(changes, { push: true });
    await entries.refresh();
    scrollTo(0, 0);
  }
  const entries = live(signal, Number.POSITIVE_INFINITY, async (turn) => {
    /** @type {{entries: Entry[], older: string}} */
    const page = await get("audit", Object.fromEntries(params), turn);
    const newest = pageButton("Newest", params.has("before"), () => show({ before: "" }));
    const older = pageButton("Older", page.older !== "", () => show({ before: page.older }));
    const pager = element("div", { className: "pager" }, "Newest first", element("div", { className: "row" }, newest, older));
    return element("div", {}, table(page.entries, "No entry matches.", columns, (e) => e.id), page.older || params.has("before") ? pager : "");
  });
  const form = conditionForm(params, (conditions) => show({ ...conditions, before: "" }));
  return [heading("Audit trail", { actions: [button("Refresh", entries.refresh)] }), section("", form, entries)];
}
