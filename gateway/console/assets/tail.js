// Shows records as they arrive. Each request goes on from the last one's cursor, so
// an outage or a refusal only delays them.

import { get, messageOf, persist, sleep } from "./api.js";
import { badge, element, notice } from "./dom.js";
import { plural } from "./format.js";
import { waitingNotice } from "./live.js";
import { patchChildren } from "./patch.js";
import { omissionNotices, recordRow, recordTable } from "./record_list.js";
import { scopeOf } from "./scope.js";

/** @typedef {import("./records.js").RecordPage} RecordPage */

const intervalMs = 1000;
const mostRows = 1000;

/** @param {RecordPage} page */
function skippedRow({ skipped, isEstimate }) {
  const text = `${isEstimate ? "Up to " : ""}${plural(skipped, "record")} skipped here, which came too fast to show.`;
  return element("tr", { className: "skipped" }, element("td", { colSpan: 5 }, text));
}

/** @param {import("./router.js").Visit} visit */
export function tail({ signal, params }) {
  const status = element("div", { className: "tailing" });
  const notices = element("div");
  const body = element("tbody");
  const table = Object.assign(recordTable(body), { hidden: true });
  const totals = { shown: 0, skipped: 0, isEstimate: false, dropped: 0 };

  /** @param {boolean} isLive */
  function drawStatus(isLive) {
    const arrived = totals.shown > 0 ? `${plural(totals.shown, "new record")} shown` : "Waiting for new records";
    const skipped = totals.skipped > 0 ? `, and ${totals.isEstimate ? "up to " : ""}${plural(totals.skipped, "record")} skipped` : "";
    const dropped = totals.dropped > 0 ? ` The list keeps the last ${plural(mostRows, "row")}.` : "";
    patchChildren(status, [isLive ? badge("Live", "good") : badge("Waiting", "warning"), ` ${arrived}${skipped}.${dropped}`]);
  }

  /**
   * @param {RecordPage} page
   * @param {boolean} isNew
   */
  function add(page, isNew) {
    const rows = page.records.map((r) => Object.assign(recordRow(params.get("name") ?? "", r), { className: isNew ? "arrived" : "" }));
    body.prepend(...rows.reverse(), ...(page.skipped > 0 ? [skippedRow(page)] : []));
    for (; body.rows.length > mostRows; totals.dropped++) {
      body.deleteRow(-1);
    }
    totals.shown += isNew ? rows.length : 0;
    totals.skipped += Number(page.skipped);
    totals.isEstimate ||= page.isEstimate;
    table.hidden = body.rows.length === 0;
    patchChildren(notices, omissionNotices(page));
    drawStatus(true);
  }

  /** @param {import("./api.js").ApiError} error */
  function onWait(error) {
    patchChildren(notices, waitingNotice(error));
    drawStatus(false);
  }

  async function follow() {
    /** @type {string | null} */
    let after = null;
    for (; !signal.aborted; await sleep(intervalMs, signal)) {
      try {
        /** @type {RecordPage} */
        const page = await persist(signal, () => get(after ? "tail" : "records", { ...scopeOf(params), after }, signal), onWait);
        add(page, after !== null);
        after = page.newer;
      } catch (error) {
        // The topic, or the right to read it, may come back.
        body.replaceChildren();
        table.hidden = true;
        patchChildren(notices, [notice(messageOf(error), "danger")]);
        drawStatus(false);
        await sleep(3 * intervalMs, signal);
      }
    }
  }

  follow();
  return element("div", {}, status, notices, table);
}
