import { get, send } from "./api.js";
import { confirmDialog } from "./dialog.js";
import { badge, button, choice, element, field, heading, note, section } from "./dom.js";
import { checkFaults } from "./faults_banner.js";
import { count } from "./format.js";
import { live } from "./live.js";
import { toast } from "./shell.js";
import { table } from "./table.js";
import { user } from "./user.js";

/**
 * @typedef {object} Fault
 * @property {string} id
 * @property {string} [request]
 * @property {string} [topic]
 * @property {string} [group]
 * @property {string} [client_id]
 * @property {string} [user]
 * @property {string} [tenant]
 * @property {number} [times]
 * @property {number} [probability]
 * @property {number | bigint} [seed]
 * @property {string} [error]
 * @property {string} [delay]
 * @property {boolean} [disconnect]
 * @property {boolean} [lose_reply]
 * @property {string} [throttle]
 * @property {boolean} [rebalance]
 * @property {number} hits
 */

/** @param {Fault} f */
function matches(f) {
  const named = Object.entries({ topic: f.topic, group: f.group, "client id": f.client_id, user: f.user, tenant: f.tenant });
  const words = named.filter(([, name]) => name).map((pair) => pair.join(" "));
  const chance = f.probability ? [`probability ${f.probability} with seed ${f.seed ?? 0}`] : [];
  return [f.request ?? "Any request", ...words, ...chance].join(", ");
}

const effects = { error: "Error", delay: "Delay", disconnect: "Disconnect", lose_reply: "Lost reply", throttle: "Throttle", rebalance: "Rebalance" };

/** @param {Fault} f */
function effect(f) {
  const inOrder = /** @type {const} */ (["delay", "error", "disconnect", "lose_reply", "throttle", "rebalance"]);
  const words = inOrder.filter((key) => f[key]).map((key) => (f[key] === true ? effects[key] : `${effects[key]} ${f[key]}`));
  return words.join(", then ");
}

/** @type {Record<string, string>} An example for each effect that takes a value. */
const examples = { error: "NOT_LEADER_OR_FOLLOWER", delay: "2s", throttle: "500ms" };

function addDialog() {
  const input = (/** @type {string} */ name, placeholder = "Any") => element("input", { name, placeholder, autocomplete: "off", spellcheck: false });
  const kind = choice("effect", effects);
  const value = Object.assign(input("value", examples.error), { required: true });
  kind.onchange = () => Object.assign(value, { value: "", placeholder: examples[kind.value] ?? "", disabled: !examples[kind.value] });
  const matching = { request: "Request", topic: "Topic", group: "Group", client_id: "Client id", user: "User" };
  return confirmDialog({
    title: "Add a fault",
    action: "Add fault",
    content: [
      ...Object.entries(matching).map(([name, label]) => field(label, input(name))),
      field("Effect", kind),
      field("Error or duration", value),
      field("Times", element("input", { name: "times", type: "number", min: "1", value: "1" }), "Leave it empty for a fault that lasts until it is cleared."),
    ],
    run(form) {
      const typed = (/** @type {string} */ name) => String(form.get(name) ?? "").trim() || undefined;
      const names = Object.fromEntries(Object.keys(matching).map((name) => [name, typed(name)]));
      const body = { ...names, [kind.value]: examples[kind.value] ? typed("value") : true, times: Number(typed("times")) || undefined };
      return send("POST", "/api/faults", { body });
    },
  });
}

/** @type {import("./router.js").Page} */
export function faultList({ signal }) {
  const refresh = () => Promise.all([list.refresh(), checkFaults()]);
  const changing = (/** @type {HTMLElement[]} */ ...buttons) => (user.whyNoChanges || !user.pages.faults ? [] : buttons);
  const clear = (/** @type {string} */ path) => send("DELETE", path).then(refresh, (error) => toast(error.message));

  const list = live(signal, 1000, async (turn) => {
    /** @type {Fault[]} */
    const faults = await get("/api/faults", {}, turn);
    return table(faults, "There are no faults. Requests are served as usual.", {
      Id: (f) => element("span", { className: "mono" }, f.id),
      Matches: matches,
      Effect: effect,
      "#Hits": (f) => (f.times ? `${count(f.hits)} of ${count(f.times)}` : count(f.hits)),
      State: (f) => (f.hits === f.times ? badge("Spent") : badge("Active", "warning")),
      "": (f) => element("span", {}, ...changing(button("Clear", () => clear(`/api/faults/${encodeURIComponent(f.id)}`), "quiet"))),
    });
  });
  const actions = changing(
    button("Clear all", () => clear("/api/faults")),
    button("Add fault", () => addDialog().then(refresh), "primary"),
  );
  return [heading("Faults", { actions }), note("Faults make clients' requests fail on purpose, for tests. They end when the server stops."), section("", list)];
}
