// Compares two texts line by line.

import { plural } from "./format.js";

/** @typedef {{change: "same" | "added" | "removed", text: string}} Line */

/** The comparison takes a cell for each pair of lines. Past this, all lines between the first and the last difference count as changed. */
const mostCells = 16_000_000;

/**
 * A line of JSON gets a comma when another follows it, which is no change of its own.
 * @param {string} line
 */
const essence = (line) => line.replace(/,$/, "");

/**
 * Keeps the longest run of lines that both have in the same order.
 * @param {string[]} before
 * @param {string[]} after
 * @returns {Line[]}
 */
function compare(before, after) {
  const [a, b] = [before.map(essence), after.map(essence)];
  const width = b.length + 1;
  // The cell for i and j counts the lines that the two have in common from there on.
  const common = new Uint16Array((a.length + 1) * width <= mostCells ? (a.length + 1) * width : 0);
  const isCompared = common.length > 0;
  for (let i = a.length - 1; isCompared && i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      const cell = i * width + j;
      common[cell] = a[i] === b[j] ? common[cell + width + 1] + 1 : Math.max(common[cell + width], common[cell + 1]);
    }
  }
  /** @type {Line[]} */
  const lines = [];
  for (let i = 0, j = 0; i < a.length || j < b.length; ) {
    if (isCompared && i < a.length && a[i] === b[j]) {
      lines.push({ change: "same", text: after[j++] });
      i++;
    } else if (i < a.length && (!isCompared || j === b.length || common[(i + 1) * width + j] >= common[i * width + j + 1])) {
      lines.push({ change: "removed", text: before[i++] });
    } else {
      lines.push({ change: "added", text: after[j++] });
    }
  }
  return lines;
}

/**
 * @param {string} oldText
 * @param {string} newText
 * @returns {Line[]}
 */
export function differences(oldText, newText) {
  const [before, after] = [oldText.split("\n"), newText.split("\n")];
  const shortest = Math.min(before.length, after.length);
  let head = 0;
  while (head < shortest && before[head] === after[head]) {
    head++;
  }
  let foot = 0;
  while (head + foot < shortest && before.at(-1 - foot) === after.at(-1 - foot)) {
    foot++;
  }
  const same = (/** @type {string[]} */ texts) => texts.map((text) => /** @type {Line} */ ({ change: "same", text }));
  const middle = compare(before.slice(head, before.length - foot), after.slice(head, after.length - foot));
  return [...same(after.slice(0, head)), ...middle, ...same(after.slice(after.length - foot))];
}

/** Each line that is shown takes an element. */
const mostLines = 3000;
const contextLines = 3;

/**
 * Of a long comparison, keeps the first changes and the lines around them.
 * @param {Line[]} lines
 * @returns {Line[]}
 */
export function abridged(lines) {
  if (lines.length <= mostLines) {
    return lines;
  }
  /** @type {Line[]} */
  const kept = [];
  let next = 0;
  const leaveOutUpTo = (/** @type {number} */ end) => end > next && kept.push({ change: "same", text: `… ${plural(end - next, "line")} not shown` });
  for (let i = 0; i < lines.length && kept.length < mostLines; i++) {
    if (lines.slice(Math.max(i - contextLines, 0), i + contextLines + 1).some((line) => line.change !== "same")) {
      leaveOutUpTo(i);
      kept.push(lines[i]);
      next = i + 1;
    }
  }
  leaveOutUpTo(lines.length);
  return kept;
}
