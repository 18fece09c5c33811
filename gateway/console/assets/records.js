import { get, messageOf } from "./api.js";
import { element, section } from "./dom.js";
import { bytes, count, time } from "./format.js";
import { table } from "./table.js";

/**
 * @typedef {{kind: string, text: string, bytes: number, cut: boolean}} Field
 * @typedef {{offset: number, timestamp: number, key: Field, value: Field, headers: {key: string, value: Field}[]}} Shown
 */

const pageRecords = 50;

/** @param {Field} f */
function field(f) {
  const tags = [f.kind === "text" ? (f.bytes ? "" : "empty") : f.kind, f.cut ? `start of ${bytes(f.bytes)}` : ""];
  return element("div", {}, ...tags.filter(Boolean).map((tag) => element("span", { className: "tag" }, tag)), element("pre", {}, f.text));
}

/** @param {Shown[]} records */
function recordTable(records) {
  return table(records, "No records from here on.", {
    "#Offset": (r) => count(r.offset),
    "#Time": (r) => time(r.timestamp),
    Key: (r) => field(r.key),
    Value: (r) => field(r.value),
    Headers: (r) => element("pre", {}, r.headers.map((h) => `${h.key}: ${h.value.kind === "null" ? "(null)" : h.value.text}`).join("\n")),
  });
}

/**
 * @param {AbortSignal} pageSignal
 * @param {string} topic
 * @param {() => Promise<import("./topic.js").Partition[]>} partitions
 */
export function recordBrowser(pageSignal, topic, partitions) {
  const partition = element("input", { name: "partition", type: "number", min: "0", value: "0" });
  const offset = element("input", { name: "offset", type: "number", min: "0", placeholder: "first" });
  const from = element("input", { name: "time", type: "datetime-local", step: "1" });
  const more = element("button", { name: "next", type: "button" }, "Next page");
  const tail = element("button", { name: "tail", type: "button", ariaPressed: "false" }, "Tail");
  const problem = element("div", { className: "problem", role: "alert" });
  const list = element("div", { id: "records" });
  let next = 0;
  let running = new AbortController();

  /**
   * Ends the previous action, and starts another.
   * @param {(read: (place: Record<string, string>) => Promise<Shown[]>, signal: AbortSignal) => Promise<void>} action
   */
  async function run(action) {
    running.abort();
    running = new AbortController();
    const signal = AbortSignal.any([pageSignal, running.signal]);
    tail.ariaPressed = "false";
    problem.replaceChildren();
    try {
      await action(async (place) => {
        const page = await get("records", { topic, partition: partition.value, ...place }, signal);
        next = page.next;
        return page.records;
      }, signal);
    } catch (error) {
      if (!signal.aborted) {
        tail.ariaPressed = "false";
        problem.replaceChildren(messageOf(error));
      }
    }
  }

  const bounds = async () => (await partitions())[partition.valueAsNumber] ?? { start: 0, end: 0 };

  const seek = () =>
    run(async (read) => {
      const { start, end } = await bounds();
      const at = Math.min(Math.max(offset.valueAsNumber || 0, start), end);
      list.replaceChildren(recordTable(await read(from.value ? { time: String(from.valueAsNumber) } : { offset: String(at) })));
    });

  const follow = () =>
    run(async (read, signal) => {
      tail.ariaPressed = "true";
      /** @type {Shown[] | undefined} */
      let newestFirst;
      for (next = 0; !signal.aborted; await new Promise((resolve) => setTimeout(resolve, 1000))) {
        // A busy partition is sampled: what would scroll past unseen is not read.
        const { start, end } = await bounds();
        const fresh = await read({ offset: String(Math.min(Math.max(next, start, end - pageRecords), end)) });
        if (fresh.length > 0 || !newestFirst) {
          newestFirst = [...fresh.reverse(), ...(newestFirst ?? [])].slice(0, pageRecords);
          list.replaceChildren(recordTable(newestFirst));
        }
      }
    });

  more.onclick = () => run(async (read) => list.replaceChildren(recordTable(await read({ offset: String(next) }))));
  tail.onclick = () => (tail.ariaPressed === "true" ? run(async () => {}) : follow());
  partition.addEventListener("change", seek);
  offset.oninput = () => Object.assign(from, { value: "" });
  from.oninput = () => Object.assign(offset, { value: "" });
  const form = element(
    "form",
    {},
    element("label", {}, "Partition ", partition),
    element("label", {}, "From offset ", offset),
    element("label", {}, "or time (UTC) ", from),
    element("button", { name: "seek" }, "Go"),
    more,
    tail,
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    seek();
  };
  seek();
  return section("Records", form, problem, list);
}
