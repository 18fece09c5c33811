// The buttons that change topics. Each is shown only to those who may use it.

import { get, send } from "./api.js";
import { confirmDialog } from "./dialog.js";
import { button, element, facts, field, note } from "./dom.js";
import { count } from "./format.js";
import { rowsOf, smallInput } from "./input_rows.js";
import { reviewedChange, textOf } from "./review.js";
import { go } from "./router.js";
import { toast } from "./shell.js";
import { table } from "./table.js";
import { user } from "./user.js";
import { writeRecord } from "./write.js";

/** @typedef {import("./dom.js").Content} Content */

/**
 * A failure is shown by the page itself, and offers nothing here.
 * @param {string} name
 * @returns {Promise<{write?: boolean, configure?: boolean, delete?: boolean}>}
 */
export const topicRights = async (name) => (user.whyNoChanges ? {} : get("topic/rights", { name }).catch(() => ({})));

/** @type {() => Content[]} */
export const topicListActions = () => (user.mayCreateTopics ? [button("Create topic", createTopic, "primary")] : []);

/** @type {(name: string, refresh: () => unknown) => Content[]} */
export function topicActions(name, refresh) {
  const buttons = element("div", { className: "row" });
  topicRights(name).then((may) => {
    const write = button("Write a record", async () => (await writeRecord(name)) && refresh(), "primary");
    buttons.append(may.write ? write : "", may.delete ? button("Delete topic", () => deleteTopic(name), "danger") : "");
  });
  return [buttons];
}

function createTopic() {
  const number = (/** @type {string} */ name, /** @type {number} */ max) => smallInput(name, "Default", { type: "number", min: "1", max: String(max), ariaLabel: null });
  const form = [
    field("Name", element("input", { name: "name", required: true, autocomplete: "off", autocapitalize: "none", spellcheck: false })),
    element("div", { className: "row inputs" }, field("Partitions", number("partitions", 1_000_000)), field("Replicas", number("replicas", 100))),
    rowsOf("config", () => [smallInput("config", "retention.ms", { required: true, ariaLabel: "Config" }), smallInput("value", "7d", { ariaLabel: "Value" })]),
  ];
  return reviewedChange("Create a topic", form, async (typed) => {
    const values = typed.getAll("value");
    const body = {
      name: textOf(typed, "name").trim(),
      partitions: Number(typed.get("partitions")),
      replicas: Number(typed.get("replicas")),
      configs: Object.fromEntries(typed.getAll("config").map((config, i) => [String(config).trim(), values[i]])),
    };
    const topic = await send("POST", "topics", { query: { preview: 1 }, body });
    const configs = table(Object.entries(topic.configs), "It has the default configs.", { Config: ([name]) => name, Value: ([, value]) => value });
    return {
      title: `Create the topic ${body.name}?`,
      content: [facts({ Partitions: count(topic.partitions), Replicas: count(topic.replicas) }), configs],
      action: "Create topic",
      async run() {
        await send("POST", "topics", { body });
        toast(`Created the topic ${body.name}.`);
        go("topic", { name: body.name });
      },
    };
  });
}

/** @param {string} name */
const deleteTopic = (name) =>
  confirmDialog({
    title: `Delete the topic ${name}?`,
    content: [note("All its records are deleted, and so are the offsets that groups have in it. This cannot be undone.")],
    action: "Delete topic",
    tone: "danger",
    typeToConfirm: name,
    async run() {
      await send("DELETE", "topic", { query: { name } });
      toast(`Deleted the topic ${name}.`);
      go("topics");
    },
  });
