import { element } from "./dom.js";

/** The share of a limit from which it counts as near. */
export const near = 0.8;

/**
 * A bar that shows how much of a limit is used.
 * @param {number} share
 * @param {string} [text] What stands beside it in place of the percentage.
 */
export function meter(share, text = `${Math.round(100 * share)}%`) {
  const tone = share >= 1 ? "danger" : share >= near ? "warning" : "info";
  return element("span", { className: `meter ${tone}` }, element("progress", { value: Math.min(share, 1), ariaHidden: "true" }), text);
}
