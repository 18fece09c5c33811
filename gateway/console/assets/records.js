// A topic's records, a page at a time.

import { get, sleep } from "./api.js";
import { button, choice, element, field, note, section } from "./dom.js";
import { pageButton } from "./list.js";
import { live } from "./live.js";
import { omissionNotices, recordRow, recordTable } from "./record_list.js";
import { remember } from "./router.js";
import { millisOf, scopeFields, scopeOf } from "./scope.js";
import { tail } from "./tail.js";

/**
 * @typedef {{records: import("./record_list.js").Shown[], older: string, newer: string, hasOlder: boolean, hasNewer: boolean,
 *   skipped: number | bigint, isEstimate: boolean} & import("./record_list.js").Omissions} RecordPage
 */

/** @param {URLSearchParams} params */
function placeOf(params) {
  const [before, after] = [params.get("before"), params.get("after")];
  /** @type {Record<string, import("./router.js").Params>} */
  const starts = {
    oldest: { offset: 0 },
    offset: { offset: params.get("offset")?.replace(/[\s,]/g, "") || 0 },
    time: { time: millisOf(params.get("time")) ?? 0 },
  };
  return before || after ? { before, after } : starts[params.get("start") ?? ""];
}

/**
 * The list runs away from where it started: back in time from the newest, and otherwise forward.
 * @param {import("./router.js").Visit} visit
 * @param {(changes: import("./router.js").Params) => Promise<void>} turn
 */
function pages({ signal, params }, turn) {
  const view = live(signal, Number.POSITIVE_INFINITY, async (signal) => {
    /** @type {RecordPage} */
    const page = await get("records", { ...scopeOf(params), ...placeOf(params) }, signal);
    const isNewestFirst = !params.get("start");
    const rows = page.records.map((r) => recordRow(params.get("name") ?? "", r));
    const body = element("tbody", {}, ...(isNewestFirst ? rows.reverse() : rows));
    // Rows that can be expanded hold state, so those of another page must not be patched into them.
    body.dataset.key = `${performance.now()}`;

    const pager = () => {
      const older = pageButton("Older", page.hasOlder, () => turn({ before: page.older, after: "" }));
      const newer = pageButton("Newer", page.hasNewer, () => turn({ before: "", after: page.newer }));
      const order = rows.length === 0 ? "" : isNewestFirst ? "Newest first" : "Oldest first";
      return element("div", { className: "pager" }, order, element("div", { className: "row" }, ...(isNewestFirst ? [newer, older] : [older, newer])));
    };
    const hasOthers = page.hasOlder || page.hasNewer;
    if (rows.length === 0 && !hasOthers) {
      sleep(2000, signal).then(() => (signal.aborted ? undefined : view.refresh()));
    }
    const list = rows.length > 0 ? recordTable(body) : note(hasOthers ? "There are no records at this place." : "There are no records yet. The first will appear here.");
    return element("div", {}, element("div", {}, ...omissionNotices(page)), hasOthers ? pager() : "", list, hasOthers && rows.length > 10 ? pager() : "");
  });
  return view;
}

/** @type {import("./router.js").Page} */
export function recordBrowser({ signal, params }) {
  const start = choice("start", { "": "Newest", oldest: "Oldest", offset: "An offset", time: "A time" }, params.get("start"));
  const offset = field("Offset", element("input", { name: "offset", inputMode: "numeric", value: params.get("offset") ?? "" }));
  const moment = field("Time (UTC)", element("input", { name: "time", type: "datetime-local", step: "1", value: params.get("time") ?? "" }));
  const tailButton = button("Tail", () => apply(!params.has("tail")));
  const actions = element("div", { className: "row" }, element("button", {}, "Show"), tailButton);
  const form = element("form", { className: "toolbar" }, field("Start at", start), offset, moment, ...scopeFields(params), actions);
  const list = element("div", { id: "records" });
  let running = new AbortController();

  function draw() {
    running.abort();
    running = new AbortController();
    const visit = { signal: AbortSignal.any([signal, running.signal]), params };
    tailButton.ariaPressed = String(params.has("tail"));
    const paged = params.has("tail") ? undefined : pages(visit, turn);
    list.replaceChildren(paged ?? tail(visit));

    /** @param {import("./router.js").Params} place */
    async function turn(place) {
      remember(place, { push: true });
      await paged?.refresh();
      form.scrollIntoView({ block: "nearest" });
    }
  }

  function showInputs() {
    offset.hidden = start.value !== "offset";
    moment.hidden = start.value !== "time";
  }

  /** @param {boolean} isTailing */
  function apply(isTailing) {
    start.value = isTailing ? "" : start.value;
    showInputs();
    const typed = /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form)));
    const unused = { ...(offset.hidden && { offset: "" }), ...(moment.hidden && { time: "" }) };
    remember({ ...typed, ...unused, before: "", after: "", tail: isTailing ? 1 : "" }, { push: true });
    draw();
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    apply(false);
  };
  form.onchange = ({ target }) => {
    showInputs();
    // An offset or a time is sent with the form, once it has been typed.
    const isTyped = [offset, moment].some((label) => !label.hidden && (target === start || target === label.control));
    if (!isTyped) {
      apply(params.has("tail") && target !== start);
    }
  };
  showInputs();
  draw();
  return [section("", form, list)];
}
