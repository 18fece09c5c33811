import { element } from "./dom.js";

/**
 * @param {string} name
 * @param {Record<string, string>} query
 * @param {AbortSignal} signal
 */
export async function get(name, query, signal) {
  // A page opened with a login in its URL may not repeat it in a request.
  const url = Object.assign(new URL(`api/${name}?${new URLSearchParams(query)}`, location.href), { username: "", password: "" });
  const response = await fetch(url, { signal });
  if (!response.ok) {
    const isJSON = response.headers.get("Content-Type") === "application/json";
    throw new Error(isJSON ? (await response.json()).error : await response.text());
  }
  return response.json();
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Returns an element that redraws itself until the signal ends. A failure is
 * shown above what was last drawn.
 * @param {AbortSignal} signal
 * @param {number} intervalMs
 * @param {() => Promise<Node | undefined>} draw
 */
export function live(signal, intervalMs, draw) {
  const problem = element("div", { className: "problem", role: "alert" });
  const content = element("div");
  const refresh = async () => {
    try {
      const drawn = document.hidden ? undefined : await draw();
      // Redrawing what has not changed would lose the reader's selection.
      if (drawn && !drawn.isEqualNode(content.firstChild)) {
        content.replaceChildren(drawn);
      }
      problem.replaceChildren();
    } catch (error) {
      problem.replaceChildren(messageOf(error));
    }
    setTimeout(() => signal.aborted || refresh(), intervalMs);
  };
  refresh();
  return element("div", {}, problem, content);
}
