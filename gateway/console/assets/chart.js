import { element, section } from "./dom.js";

export const points = 60;
const [height, left, top] = [150, 72, 10];

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) {
    made.setAttribute(name, String(value));
  }
  made.append(...children);
  return made;
}

/**
 * Draws the last minute of each series. NaN leaves a gap.
 * @param {string} title
 * @param {Record<string, number[]>} series
 * @param {(value: number) => string} format
 * @param {number} least The lowest top of the scale, which doubles from there.
 */
export function chart(title, series, format, least) {
  const width = Math.min(innerWidth - 50, 580); // A picture that was scaled down would have unreadable labels.
  const highest = Math.max(least, ...Object.values(series).flat().filter(Number.isFinite));
  const ceiling = least * 2 ** Math.ceil(Math.log2(highest / least));
  const y = (/** @type {number} */ value) => top + (height - top - 22) * (1 - value / ceiling);
  const grid = [0, ceiling / 2, ceiling].flatMap((value) => [
    svg("line", { x1: left, x2: width, y1: y(value), y2: y(value) }),
    svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, value ? format(value) : "0"),
  ]);
  const axis = [svg("text", { x: left, y: height - 4 }, "a minute ago"), svg("text", { x: width, y: height - 4, "text-anchor": "end" }, "now")];
  const lines = Object.values(series).map((values, n) => {
    const steps = values.map((value, i) => {
      const x = width - 1 - ((values.length - 1 - i) * (width - left - 1)) / (points - 1);
      return Number.isNaN(value) ? "" : `${Number.isFinite(values[i - 1]) ? "L" : "M"}${x} ${y(value)}h0`;
    });
    return svg("path", { d: steps.join(""), class: `series-${n}` });
  });
  const legend = Object.entries(series).map(([name, values], n) => {
    const now = values.at(-1) ?? Number.NaN;
    return element("span", { className: `series-${n}` }, `${name} ${Number.isNaN(now) ? "–" : format(now)}`);
  });
  const picture = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title }, ...grid, ...axis, ...lines);
  return section(title, element("div", { className: "legend" }, ...legend), picture);
}
