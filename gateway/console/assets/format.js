// Numbers and times as people read them.

/** @param {number | bigint} n Negative if unknown. */
export const count = (n) => (n < 0 ? "–" : n.toLocaleString("en", { maximumFractionDigits: 1 }));

/**
 * @param {number | bigint} n
 * @param {string} noun
 */
export const plural = (n, noun) => `${count(n)} ${noun}${Number(n) === 1 ? "" : "s"}`;

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return `${count(n / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} s */
export const seconds = (s) => (s >= 1 ? `${count(s)} s` : s >= 0.001 ? `${count(s * 1e3)} ms` : `${count(Math.round(s * 1e6))} µs`);

/** @param {number | bigint | string} when */
export function time(when) {
  const date = new Date(typeof when === "bigint" ? Number(when) : when);
  return Number.isNaN(date.getTime()) || when === -1 ? "–" : date.toISOString().replace("T", " ").replace("Z", " UTC");
}

/** @param {number | string} when */
export const toTheSecond = (when) => time(when).replace(/\.\d+/, "");

const units = Object.entries({ d: 86_400, h: 3600, min: 60, s: 1 });

/**
 * Gives a span of time in its two largest units, rounded up to a second.
 * @param {number} s
 */
export function span(s) {
  const whole = Math.max(Math.ceil(s), 1);
  const first = units.findIndex(([, size]) => whole >= size);
  const [[name, size], [nextName, nextSize] = ["", 1]] = units.slice(first);
  const rest = Math.floor((whole % size) / nextSize);
  return `${count(Math.floor(whole / size))} ${name}${rest > 0 ? ` ${rest} ${nextName}` : ""}`;
}
