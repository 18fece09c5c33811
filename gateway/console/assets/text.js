// Draws text that anybody may have written, with nothing in it left invisible.

import { element } from "./dom.js";

/** These are control characters but for tabs and line ends, and those that hide or turn the text around them. */
const hidden = /((?![\t\n]|\r\n)[\p{Cc}\u200b\u202a-\u202e\u2066-\u2069\ufeff])/u;

/** Past this many marks or colours, the rest is left as it is, so that no record can stall the page. */
const mostPieces = 2000;

/** @param {string} character */
function mark(character) {
  const code = character.charCodeAt(0).toString(16);
  return element("span", { className: "control" }, code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`);
}

/**
 * Splits text at a pattern that has one group, and draws the parts between and those that match.
 * @param {string} text
 * @param {RegExp} pattern
 * @param {(part: string, isMatch: boolean) => import("./dom.js").Content} draw
 */
function drawParts(text, pattern, draw) {
  const parts = text.split(pattern, mostPieces);
  return [...parts.map((part, i) => draw(part, i % 2 === 1)), text.slice(parts.join("").length)];
}

/** @param {string} text */
export const visible = (text) => drawParts(text, hidden, (part, isHidden) => (isHidden ? mark(part) : part));

// biome-ignore lint/suspicious/noControlCharactersInRegex: This is how a terminal's colours are set.
const colourCode = /(\x1b\[[\d;]*m)/;

/**
 * Returns the class for text after a code. Only the eight colours and their bright forms are followed.
 * @param {string} code
 * @param {string} before
 */
function colourAfter(code, before) {
  let colour = before;
  for (const n of code.slice(2, -1).replace(/[34]8;(5;\d+|2;\d+;\d+;\d+)/g, "39").split(";").map(Number)) {
    if (n === 0 || n === 39) {
      colour = "";
    } else if ((n >= 30 && n <= 37) || (n >= 90 && n <= 97)) {
      colour = `ansi-${n % 10}`;
    }
  }
  return colour;
}

/**
 * Draws text as a terminal would.
 * @param {string} text
 */
export function inColour(text) {
  let className = "";
  let marks = 0;
  return drawParts(text, colourCode, (part, isCode) => {
    className = isCode ? colourAfter(part, className) : className;
    if (isCode) {
      return "";
    }
    const pieces = marks < mostPieces ? visible(part) : [part];
    marks += pieces.length - 2; // Text without a mark is itself and an empty rest.
    return element("span", { className }, ...pieces);
  });
}

/**
 * @param {Uint8Array} bytes
 * @param {number} perLine
 */
export function hexDump(bytes, perLine) {
  const lines = [];
  for (let at = 0; at < bytes.length; at += perLine) {
    const line = [...bytes.subarray(at, at + perLine)];
    const digits = line.map((byte) => byte.toString(16).padStart(2, "0")).join(" ");
    const letters = String.fromCharCode(...line.map((byte) => (byte >= 32 && byte < 127 ? byte : 46)));
    lines.push(`${at.toString(16).padStart(6, "0")}  ${digits.padEnd(3 * perLine)} ${letters}`);
  }
  return lines.join("\n");
}
