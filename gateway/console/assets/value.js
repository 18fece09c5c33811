// Draws a key, a value or a header. Whatever is not the record's own text is a badge.

import { badge, button, element } from "./dom.js";
import { bytes } from "./format.js";
import { coloured, indented, oneLine } from "./json.js";
import { href } from "./router.js";
import { inColour, visible } from "./text.js";

/**
 * @typedef {{id: number, type: string, subject: string, version: number}} SchemaRef
 * @typedef {{kind: "null" | "text" | "JSON" | "binary" | "integer" | "decoded", text: string, bytes: number, cut?: boolean,
 *   schema?: SchemaRef, problem?: string, doubt?: string}} Field
 */

/** @param {string} type */
export const languageOf = (type) => ({ AVRO: "Avro", PROTOBUF: "Protobuf", JSON: "JSON Schema" })[type] ?? type;

/** @param {Field} f */
export const isJSON = (f) => f.kind === "JSON" || f.kind === "decoded";

/** @param {SchemaRef} schema */
function schemaBadge({ id, type, subject, version }) {
  if (!subject) {
    return badge(`${languageOf(type)}, schema ${id}`, "info");
  }
  const link = element("a", { href: href("schema", { name: subject, version }), title: `${subject}, schema ${id}` }, `${languageOf(type)} v${version}`);
  return badge(link, "info");
}

/**
 * Says how the bytes were read, unless they are plain text or JSON.
 * @param {Field} f
 */
export function kindBadges(f) {
  const label = { null: "null", binary: "hex", integer: `int${8 * f.bytes}`, text: f.bytes === 0 ? "empty" : "", JSON: "", decoded: "" }[f.kind];
  return [f.schema && schemaBadge(f.schema), label && badge(label)].flatMap((made) => (made ? [made, " "] : []));
}

/** @param {Field} f */
export const cutBadge = (f) => (f.cut ? badge(`cut: ${bytes(f.bytes)} in all`, "warning") : "");

/**
 * @param {Field} f
 * @param {string} text
 */
const drawn = (f, text) => (isJSON(f) ? [coloured(text, visible)] : inColour(text));

/** @param {Field} f */
export const wholeText = (f) => element("pre", {}, ...drawn(f, isJSON(f) ? indented(f.text) : f.text));

/** @param {Field} f */
export const inlineText = (f) => element("span", { className: "value" }, ...kindBadges(f), ...drawn(f, f.text), " ", cutBadge(f));

/**
 * Shows the start of a field in a line or two, and the rest on request.
 * @param {Field} f
 * @param {number} length
 */
export function preview(f, length) {
  const line = isJSON(f) ? oneLine(f.text) : f.text;
  const start = line.slice(0, length).split("\n", 3).join("\n");
  const problem = f.problem ? element("div", { className: "undecoded" }, `Not decoded. ${f.problem}`) : "";
  const brief = element("span", { className: "value" }, ...kindBadges(f), ...drawn(f, start));
  if (start.length >= line.trimEnd().length) {
    return element("div", {}, brief, problem);
  }

  brief.append("… ");
  const toggle = button(`Show ${bytes(f.bytes)}`, () => {
    const expands = toggle.ariaExpanded === "false";
    const rest = f.cut ? element("div", {}, cutBadge(f), " The record's own page has the rest.") : "";
    body.replaceChildren(expands ? element("div", { className: "expanded" }, ...kindBadges(f), wholeText(f), rest) : brief);
    toggle.ariaExpanded = String(expands);
    toggle.textContent = expands ? "Show less" : `Show ${bytes(f.bytes)}`;
  });
  Object.assign(toggle, { className: "more", ariaExpanded: "false" });
  const body = element("span", {}, brief);
  return element("div", {}, body, toggle, problem);
}
