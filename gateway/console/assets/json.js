// Lays JSON out without parsing it, which would round long numbers and drop repeated names.
// It also works on a document that has been cut short.

import { element } from "./dom.js";

const token = /"[^"\\]*(?:\\.[^"\\]*)*"?|[{}[\],:]|[^\s"{}[\],:]+/gs;

/** Deeper levels are not indented further, or a small document could fill megabytes. */
const deepest = 24;

/** @param {string} json */
export function indented(json) {
  let depth = 0;
  let previous = "";
  const newLine = () => `\n${"  ".repeat(Math.min(depth, deepest))}`;
  const parts = [];
  for (const [text] of json.matchAll(token)) {
    const opened = previous === "{" || previous === "[";
    const closes = text === "}" || text === "]";
    depth = Math.max(depth + Number(opened) - Number(closes), 0);
    const breaks = opened !== closes || previous === ",";
    parts.push(breaks ? newLine() : previous === ":" ? " " : "", text);
    previous = text;
  }
  return parts.join("");
}

/** @param {string} json */
export const oneLine = (json) => Array.from(json.matchAll(token), ([text]) => (text === "," || text === ":" ? `${text} ` : text)).join("");

/** Colouring takes an element for each token, which a browser lays out slowly. */
const mostColoured = 200_000;

/**
 * @param {string} json
 * @param {(text: string) => import("./dom.js").Content[]} [draw] Draws the text of a string.
 * @returns {DocumentFragment}
 */
export function coloured(json, draw = (text) => [text]) {
  const drawn = new DocumentFragment();
  let end = 0;
  for (const { 0: text, index } of json.slice(0, mostColoured).matchAll(token)) {
    if ("{}[],:".includes(text)) {
      continue;
    }
    const kind = text[0] !== '"' ? "literal" : json[index + text.length] === ":" ? "name" : "string";
    drawn.append(json.slice(end, index), element("span", { className: `json-${kind}` }, ...draw(text)));
    end = index + text.length;
  }
  drawn.append(json.slice(end));
  return drawn;
}
