// Lays JSON out without parsing it, which would round long numbers and drop repeated names.
// It also works on a document that has been cut short.

import { element } from "./dom.js";

/**
 * A string's end is found by a loop, since a pattern overflows the stack at a few million escapes.
 * @param {string} json
 * @returns {Generator<{text: string, index: number}>}
 */
function* tokens(json) {
  const start = /["{}[\],:]|[^\s"{}[\],:]+/g;
  for (let found = start.exec(json); found; found = start.exec(json)) {
    if (found[0] === '"') {
      let end = start.lastIndex;
      while (end < json.length && json[end] !== '"') {
        end += json[end] === "\\" ? 2 : 1;
      }
      start.lastIndex = end + 1;
    }
    yield { text: json.slice(found.index, start.lastIndex), index: found.index };
  }
}

/** Deeper levels are not indented further, or a small document could fill megabytes. */
const deepest = 24;

/** After this many lines the rest is left as it is, for the same reason. */
const mostLines = 50_000;

/** @param {string} json */
export function indented(json) {
  let depth = 0;
  let previous = "";
  const newLine = () => `\n${"  ".repeat(Math.min(depth, deepest))}`;
  const parts = [];
  let lines = 1;
  for (const { text, index } of tokens(json)) {
    if (lines === mostLines) {
      parts.push(json.slice(index));
      break;
    }
    const opened = previous === "{" || previous === "[";
    const closes = text === "}" || text === "]";
    depth = Math.max(depth + Number(opened) - Number(closes), 0);
    const breaks = opened !== closes || previous === ",";
    parts.push(breaks ? newLine() : previous === ":" ? " " : "", text);
    previous = text;
    lines += Number(breaks);
  }
  return parts.join("");
}

/** @param {string} json */
export const oneLine = (json) => Array.from(tokens(json), ({ text }) => (text === "," || text === ":" ? `${text} ` : text)).join("");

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
  for (const { text, index } of tokens(json.slice(0, mostColoured))) {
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
