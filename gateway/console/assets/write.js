// The form that writes one record.

import { send } from "./api.js";
import { choice, element, facts, field, notice } from "./dom.js";
import { bytes, count } from "./format.js";
import { rowsOf, smallInput } from "./input_rows.js";
import { reviewedChange, textOf } from "./review.js";
import { toast } from "./shell.js";

/** @typedef {{format: string, text: string, subject?: string, version?: number, message?: string}} Field */

const headerFormats = { text: "Text", hex: "Hex", base64: "Base64", null: "Null" };
const formats = { text: "Text", json: "JSON", schema: "JSON, by a schema", hex: "Hex", base64: "Base64", null: "Null" };

/**
 * @param {string} topic
 * @param {"key" | "value"} part
 * @param {string} label
 */
function partInputs(topic, part, label) {
  const format = Object.assign(choice(`${part}Format`, formats), { ariaLabel: `${label} format` });
  const text = element("textarea", { name: part, rows: part === "key" ? 1 : 7, ariaLabel: label, spellcheck: false });
  text.placeholder = part === "key" ? "None" : "";
  const schema = element(
    "div",
    { className: "row inputs", hidden: true },
    field("Subject", smallInput(`${part}Subject`, `${topic}-${part}`, { ariaLabel: null })),
    field("Version", smallInput(`${part}Version`, "Latest", { type: "number", min: "1", max: "2147483647", ariaLabel: null })),
    field("Protobuf message", smallInput(`${part}Message`, "First", { ariaLabel: null })),
  );
  format.onchange = () => {
    text.hidden = format.value === "null";
    schema.hidden = format.value !== "schema";
  };
  return element("div", { className: "draft-part" }, element("div", { className: "row" }, element("strong", {}, label), format), schema, text);
}

/**
 * @param {FormData} form
 * @param {"key" | "value"} part
 * @returns {Field}
 */
function partOf(form, part) {
  const [format, text] = [textOf(form, `${part}Format`), textOf(form, part)];
  if (part === "key" && text === "") {
    return { format: "null", text };
  }
  const [subject, message] = [textOf(form, `${part}Subject`).trim(), textOf(form, `${part}Message`).trim()];
  return { format, text, subject, message, version: Number(form.get(`${part}Version`)) };
}

/** @param {FormData} form */
function headersOf(form) {
  const [format, text] = [form.getAll("headerFormat"), form.getAll("headerValue")];
  return form.getAll("headerKey").map((key, i) => ({ key, value: { format: format[i], text: text[i] } }));
}

const headerInputs = () => [
  smallInput("headerKey", "Name", { required: true }),
  smallInput("headerValue", "Value"),
  Object.assign(choice("headerFormat", headerFormats), { ariaLabel: "Format" }),
];

const size = (/** @type {number} */ n) => (n < 0 ? "Null" : bytes(n));

/** @type {(label: string, part: Field) => Node} */
const typedText = (label, { text }) => element("div", { className: "draft-part" }, element("strong", {}, label), element("pre", { className: "draft" }, text));

/** @param {string} topic */
export function writeRecord(topic) {
  const partition = smallInput("partition", "By the key, or any", { type: "number", min: "0", max: "2147483647", ariaLabel: null });
  const form = [partInputs(topic, "key", "Key"), partInputs(topic, "value", "Value"), rowsOf("header", headerInputs), field("Partition", partition)];
  return reviewedChange(`Write a record to ${topic}`, form, async (typed) => {
    const draft = {
      topic,
      partition: partition.value === "" ? null : partition.valueAsNumber,
      key: partOf(typed, "key"),
      value: partOf(typed, "value"),
      headers: headersOf(typed),
    };
    const plan = await send("POST", "records", { query: { preview: 1 }, body: draft });
    const isTombstone = plan.valueBytes < 0;
    return {
      title: `Write this record to ${topic}?`,
      content: [
        facts({ Partition: count(plan.partition), Key: size(plan.keyBytes), Value: size(plan.valueBytes), Headers: count(draft.headers.length) }),
        plan.keyBytes < 0 ? "" : typedText("Key", draft.key),
        isTombstone ? notice("In a compacted topic, a null value deletes its key.", "warning") : typedText("Value", draft.value),
      ],
      action: "Write record",
      async run() {
        const written = await send("POST", "records", { body: { ...draft, partition: plan.partition } });
        toast(`Wrote offset ${written.offset} of partition ${written.partition}.`);
      },
    };
  });
}
