// One record, whole.

import { get, getBytes, messageOf } from "./api.js";
import { badge, button, copyButton, element, facts, heading, note, notice, section } from "./dom.js";
import { bytes, plural, time } from "./format.js";
import { indented } from "./json.js";
import { live } from "./live.js";
import { href, remember } from "./router.js";
import { toast } from "./shell.js";
import { table } from "./table.js";
import { hexDump, visible } from "./text.js";
import { cutBadge, inlineText, isJSON, kindBadges, wholeText } from "./value.js";

/**
 * @typedef {import("./record_list.js").Offset} Offset
 * @typedef {import("./record_list.js").Shown & {transaction: string, compression: string, isAppendTime: boolean, isHeld: boolean,
 *   previous: Offset | null, next: Offset | null}} Details
 * @typedef {{topic: string, partition: string, offset: string}} Place
 */

/** The raw views take several times the memory of their bytes. */
const mostRawBytes = 2 << 20;

/**
 * @param {Place} place
 * @param {"key" | "value" | ""} part Without one, the record is saved as JSON.
 */
async function download(place, part) {
  try {
    const url = URL.createObjectURL(new Blob([await getBytes("download", { ...place, part })], { type: "application/octet-stream" }));
    element("a", { href: url, download: `${place.topic}-${place.partition}-${place.offset}${part ? `-${part}.bin` : ".json"}` }).click();
    setTimeout(() => URL.revokeObjectURL(url), 60_000);
  } catch (error) {
    toast(messageOf(error));
  }
}

/**
 * @param {ArrayBuffer} data
 * @param {string} view
 */
function rawView(data, view) {
  const shown = new Uint8Array(data).subarray(0, mostRawBytes);
  const rest = data.byteLength > shown.length ? notice(`These are the first ${bytes(shown.length)}. The download has all.`, "warning") : "";
  if (view === "hex") {
    return [element("pre", { className: "dump" }, hexDump(shown, innerWidth < 700 ? 8 : 16)), rest];
  }
  return [element("pre", {}, ...visible(new TextDecoder("utf-8", { ignoreBOM: true }).decode(shown))), rest];
}

/**
 * @param {Place} place
 * @param {"key" | "value"} part
 * @param {import("./value.js").Field} f
 * @param {import("./router.js").Visit} visit
 * @param {() => unknown} redraw
 */
async function partSection(place, part, f, { signal, params }, redraw) {
  const title = element("h2", {}, part === "key" ? "Key " : "Value ", ...kindBadges(f), f.bytes > 0 ? element("span", { className: "dim" }, bytes(f.bytes)) : "");
  const problem = f.problem ? notice(`Not decoded. ${f.problem}`, "warning") : "";
  if (f.bytes === 0 && f.kind !== "decoded") {
    return element("section", { id: part, className: "part" }, element("div", { className: "heading" }, title), problem);
  }

  const view = params.get(part) ?? (f.kind === "binary" ? "hex" : "decoded");
  const views = Object.entries({ ...(f.kind !== "binary" && { decoded: f.schema ? "Decoded" : "Formatted" }), raw: "Raw", hex: "Hex" }).map(([id, label]) => {
    const choose = () => {
      remember({ [part]: id });
      redraw();
    };
    return Object.assign(button(label, choose), { ariaPressed: String(id === view) });
  });
  const actions = element(
    "div",
    { className: "row" },
    element("div", { className: "switch" }, ...views),
    f.cut ? "" : copyButton(isJSON(f) ? indented(f.text) : f.text),
    button(`Download ${part}`, () => download(place, part)),
  );
  const content = view === "decoded" ? [wholeText(f), cutBadge(f)] : rawView(await getBytes("download", { ...place, part }, signal), view);
  return element("section", { id: part, className: "part" }, element("div", { className: "heading" }, title, actions), problem, ...content, f.doubt ? note(f.doubt) : "");
}

/** @param {Details} r */
function headerSection({ headers, moreHeaders }) {
  /** @type {import("./table.js").Columns<Details["headers"][0]>} */
  const columns = { Name: (h) => inlineText(h.key), Value: (h) => inlineText(h.value), "#Size": (h) => (h.value.kind === "null" ? "–" : bytes(h.value.bytes)) };
  const more = moreHeaders ? note(`The download has ${plural(moreHeaders, "more header")}.`) : "";
  return Object.assign(section("Headers", table(headers, "The record has no headers.", columns, () => ""), more), { id: "headers" });
}

/**
 * @param {Place} place
 * @param {Details} r
 */
function overview(place, r) {
  const neighbour = (/** @type {string} */ text, /** @type {Offset | null} */ offset) =>
    offset === null ? "" : element("a", { className: "button", href: href("record", { ...place, offset }) }, text);
  const figures = facts({
    [r.isAppendTime ? "Appended" : "Created"]: time(r.timestamp),
    Compression: r.compression,
    ...(r.transaction && { Transaction: badge(r.transaction, r.transaction === "committed" ? "good" : "warning") }),
  });
  const warning = r.isHeld
    ? "An open transaction holds this record back from consumers that read only committed records."
    : r.transaction === "aborted" && "This record's transaction was aborted. Consumers that read only committed records never see it.";
  const neighbours = element("div", { className: "row" }, neighbour("Previous", r.previous), neighbour("Next", r.next));
  return element("div", {}, element("div", { className: "heading" }, figures, neighbours), warning ? notice(warning, "warning") : "");
}

/** @type {import("./router.js").Page} */
export function recordPage(visit) {
  const [topic, partition, offset] = ["topic", "partition", "offset"].map((name) => visit.params.get(name) ?? "");
  const place = { topic, partition, offset };
  /** @type {Details | undefined} */
  let record;
  const details = live(visit.signal, Number.POSITIVE_INFINITY, async (signal) => {
    const r = record ?? /** @type {Details} */ (await get("record", place, signal));
    record = r;
    const key = await partSection(place, "key", r.key, visit, redraw);
    const value = await partSection(place, "value", r.value, visit, redraw);
    return element("div", {}, overview(place, r), key, value, headerSection(r));
  });
  /** @returns {unknown} */
  function redraw() {
    return details.refresh();
  }
  const actions = [copyButton(location.origin + location.pathname + href("record", place), "Copy link"), button("Download record", () => download(place, ""))];
  return [heading(`Offset ${offset} in partition ${partition}`, { parent: [topic, "topic", { name: topic }], actions }), details];
}
