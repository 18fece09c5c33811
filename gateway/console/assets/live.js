import { messageOf, persist, sleep } from "./api.js";
import { element, note, notice } from "./dom.js";
import { patchChildren } from "./patch.js";

/**
 * @param {import("./api.js").ApiError} error
 * @returns {Node[]} What to show while a request waits to be made again.
 */
export const waitingNotice = (error) => (error.isOutage ? [] : [notice(`${error.message} This will go on by itself.`, "warning")]);

/**
 * Returns an element that redraws itself until the signal ends. A failure that may pass
 * leaves the last drawing, dimmed. Any other takes its place.
 * @param {AbortSignal} signal
 * @param {number} intervalMs With Infinity, it is drawn again only by refresh.
 * @param {(signal: AbortSignal) => Promise<Node>} draw
 */
export function live(signal, intervalMs, draw) {
  const problem = element("div");
  const content = element("div", {}, element("div", { className: "loading" }, note("Loading…")));
  let running = new AbortController();

  /**
   * @param {Node[]} notices
   * @param {Node[]} [drawn]
   */
  function show(notices, drawn) {
    patchChildren(problem, notices);
    content.classList.toggle("stale", !drawn);
    if (drawn) {
      patchChildren(content, drawn);
    }
  }

  /** @param {AbortSignal} turn */
  async function drawOnce(turn) {
    try {
      const drawn = await persist(turn, () => draw(turn), (error) => turn.aborted || show(waitingNotice(error)));
      turn.throwIfAborted();
      show([], [drawn]);
    } catch (error) {
      if (!turn.aborted) {
        show([notice(messageOf(error), "danger")], []);
      }
    }
  }

  /** @param {AbortSignal} turn */
  async function repeat(turn) {
    while (Number.isFinite(intervalMs) && !turn.aborted) {
      await sleep(intervalMs, turn);
      if (!document.hidden) {
        await drawOnce(turn);
      }
    }
  }

  /** Draws now, and drops any drawing that is under way. */
  async function refresh() {
    running.abort();
    running = new AbortController();
    const turn = AbortSignal.any([signal, running.signal]);
    await drawOnce(turn);
    repeat(turn);
  }

  refresh();
  return Object.assign(element("div", {}, problem, content), { refresh });
}
