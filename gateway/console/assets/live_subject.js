import { ApiError } from "./api.js";
import { element } from "./dom.js";
import { live } from "./live.js";

/**
 * The body of a page about one thing: a summary that redraws itself, and lists below it. The lists
 * are there only while the thing is, so one that is missing or forbidden gives a single sentence.
 * @template T
 * @param {import("./router.js").Visit} visit
 * @param {number} intervalMs
 * @param {(signal: AbortSignal) => Promise<T>} load
 * @param {(subject: T) => Node} summary
 * @param {(visit: import("./router.js").Visit, subject: T) => import("./dom.js").Content[]} details
 */
export function liveSubject({ signal, params }, intervalMs, load, summary, details) {
  const below = element("div");
  /** @type {AbortController | undefined} */
  let shown;
  const top = live(signal, intervalMs, async (turn) => {
    try {
      const subject = await load(turn);
      if (!shown) {
        shown = new AbortController();
        below.append(...details({ signal: AbortSignal.any([signal, shown.signal]), params }, subject));
      }
      return summary(subject);
    } catch (error) {
      if (error instanceof ApiError && !error.isPassing) {
        shown?.abort();
        shown = undefined;
        below.replaceChildren();
      }
      throw error;
    }
  });
  return [top, below];
}
