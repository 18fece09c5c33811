// Runs a search step by step, and shows its progress and its matches.

import { get, messageOf, persist } from "./api.js";
import { button, element, notice } from "./dom.js";
import { bytes, count, plural } from "./format.js";
import { waitingNotice } from "./live.js";
import { patchChildren } from "./patch.js";
import { omissionNotices, recordRow, recordTable } from "./record_list.js";

/**
 * @typedef {import("./record_list.js").Shown} Shown
 * @typedef {{records: Shown[], next: string, searched: number, bytes: number, undecoded: number, passed: number | bigint,
 *   left: number | bigint, isPastRange: boolean} & import("./record_list.js").Omissions} Step
 * @typedef {{key: string, matches: Shown[], searched: number, bytes: number, undecoded: number, passed: number, step?: Step}} Progress
 */

/** A search pauses each time that it has found or read this much more. */
const pauseAt = { matches: 200, bytes: 1024 ** 3 };

/**
 * The last search is kept, so that Back from one of its records does not pay for it again.
 * @type {Progress | undefined}
 */
let last;

/** @param {Progress} progress */
const isDone = (progress) => progress.step?.next === "";

/**
 * @param {Progress} progress
 * @param {string} state
 */
function summary({ matches, searched, bytes: read, undecoded }, state) {
  const found = `${count(matches.length)} ${matches.length === 1 ? "match" : "matches"}`;
  const unread = undecoded > 0 ? ` ${plural(undecoded, "record")} could not be decoded.` : "";
  return `${state}: ${found} in ${plural(searched, "record")} (${bytes(read)}).${unread}`;
}

/**
 * @param {AbortSignal} signal
 * @param {import("./router.js").Params} query
 * @param {boolean} isFresh Without it, the last search is shown again if it is the same.
 */
export function searchRun(signal, query, isFresh) {
  const key = JSON.stringify(query);
  const kept = !isFresh && last?.key === key && last.step ? last : undefined;
  const progress = kept ?? { key, matches: [], searched: 0, bytes: 0, undecoded: 0, passed: 0 };
  last = progress;
  const status = element("div", { className: "searching" });
  const notices = element("div");
  const body = element("tbody");
  const table = recordTable(body);
  let running = new AbortController();

  /**
   * @param {string} state
   * @param {HTMLElement | ""} action
   */
  function drawStatus(state, action) {
    const share = isDone(progress) ? 1 : progress.passed / Math.max(progress.passed + Number(progress.step?.left ?? 0), 1);
    const bar = element("progress", { value: share, ariaLabel: "Searched" });
    patchChildren(status, [bar, element("span", { className: "dim" }, `${Math.floor(100 * share)}%`), element("span", { role: "status" }, summary(progress, state)), action]);
    table.hidden = progress.matches.length === 0;
  }

  /** @param {string} state */
  const rest = (state) => (isDone(progress) ? drawStatus("Done", "") : drawStatus(state, button("Search on", run)));

  /**
   * Partitions are searched side by side, so each match is put in its place by time, newest first.
   * @param {Shown} match
   */
  function insert(match) {
    const place = progress.matches.findLastIndex((other) => other.timestamp >= match.timestamp) + 1;
    progress.matches.splice(place, 0, match);
    body.insertBefore(recordRow(String(query.topic), match), body.rows[place] ?? null);
  }

  /** @param {Step} step */
  function add(step) {
    step.records.forEach(insert);
    progress.searched += step.searched;
    progress.bytes += step.bytes;
    progress.undecoded += step.undecoded;
    progress.passed += Number(step.passed);
    // A partition that could not be read is still named at the end, since its matches may be missing.
    const problems = [...(progress.step?.problems ?? []), ...(step.problems ?? [])];
    step.problems = [...new Map(problems.map((problem) => [problem.partition, problem])).values()];
    progress.step = step;
    patchChildren(notices, omissionNotices(step));
  }

  async function run() {
    running = new AbortController();
    const turn = AbortSignal.any([signal, running.signal]);
    const until = { matches: progress.matches.length + pauseAt.matches, bytes: progress.bytes + pauseAt.bytes };
    const ask = () => get("search", { ...query, next: progress.step?.next }, turn);
    try {
      while (!isDone(progress) && progress.matches.length < until.matches && progress.bytes < until.bytes) {
        const isLate = query.to && progress.step?.isPastRange;
        drawStatus(isLate ? "Past the range, looking for records that were written late" : "Searching", button("Stop", () => running.abort()));
        add(await persist(turn, ask, (error) => patchChildren(notices, waitingNotice(error))));
      }
      rest("Paused");
    } catch (error) {
      patchChildren(notices, turn.aborted ? [] : [notice(messageOf(error), "danger")]);
      rest("Stopped");
    }
  }

  if (kept?.step) {
    body.append(...kept.matches.map((match) => recordRow(String(query.topic), match)));
    notices.append(...omissionNotices(kept.step));
    rest("Stopped");
  } else {
    run();
  }
  return element("div", {}, status, notices, table);
}
