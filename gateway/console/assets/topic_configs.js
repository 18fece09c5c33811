import { send } from "./api.js";
import { badge, button, element, facts, field, notice, section } from "./dom.js";
import { bytes, span } from "./format.js";
import { pagedList } from "./list.js";
import { reviewedChange, textOf } from "./review.js";
import { toast } from "./shell.js";
import { topicRights } from "./topic_actions.js";

/** @typedef {{name: string, value: string, isSet: boolean}} Config */

/** A lower value of one of these, or another policy, removes records. */
const deletesRecords = /^(retention\.(ms|bytes)|cleanup\.policy)$/;

/**
 * Shows a number of milliseconds or bytes in larger units too.
 * @param {string} name
 * @param {string} value
 */
function readable(name, value) {
  const n = Number(value);
  let meaning = "";
  if (name.startsWith("retention.") && n === -1) {
    meaning = "no limit";
  } else if (Number.isSafeInteger(n) && n >= 1000) {
    meaning = name.endsWith(".ms") ? span(n / 1000) : name.endsWith(".bytes") ? bytes(n) : "";
  }
  return element("span", {}, value || "–", meaning ? element("span", { className: "dim" }, ` (${meaning})`) : "");
}

/**
 * @param {string} topic
 * @param {Config} config
 */
function edit(topic, { name, value, isSet }) {
  const hint = name.endsWith(".ms") ? "Milliseconds, or a span such as 7d." : name.endsWith(".bytes") ? "Bytes, or a size such as 1GiB." : "";
  const input = element("input", { name: "value", value, autocomplete: "off", spellcheck: false });
  const toDefault = element("input", { type: "checkbox", name: "toDefault" });
  toDefault.onchange = () => {
    input.disabled = toDefault.checked;
  };
  const form = [field(name, input, hint), isSet ? element("label", { className: "row" }, toDefault, "Return to the default") : ""];
  return reviewedChange(`Configure ${topic}`, form, async (typed) => {
    const body = { [name]: typed.has("toDefault") ? null : textOf(typed, "value") };
    const next = (await send("PUT", "topic/configs", { query: { name: topic, preview: 1 }, body }))[name];
    return {
      title: `Change ${name} of ${topic}?`,
      content: [
        facts({ From: readable(name, value), To: next === null ? "The default" : readable(name, next) }),
        deletesRecords.test(name) ? notice("Records that the new value does not keep are deleted, and cannot be brought back.", "warning") : "",
      ],
      action: "Change config",
      async run() {
        await send("PUT", "topic/configs", { query: { name: topic }, body });
        toast(`Changed ${name}.`);
      },
    };
  });
}

/**
 * @param {import("./router.js").Visit} visit
 * @param {string} topic
 */
export function topicConfigs(visit, topic) {
  const card = section("");
  topicRights(topic).then((may) => {
    /** @type {import("./table.js").Columns<Config>} */
    const columns = { Config: (c) => c.name, Value: (c) => readable(c.name, c.value), Source: (c) => (c.isSet ? badge("This topic", "info") : "Default") };
    if (may.configure) {
      columns["#Change"] = (c) => Object.assign(button("Edit", async () => (await edit(topic, c)) && list.refresh(), "quiet"), { ariaLabel: `Edit ${c.name}` });
    }
    const list = pagedList(visit, { api: "topic/configs", query: { name: topic }, noun: "config", ifEmpty: "The topic has no configs.", columns });
    card.append(list);
  });
  return [card];
}
