// Every view is a URL of the form #/path?name=value, and holds no state that the URL lacks.

/**
 * @typedef {Record<string, string | number | bigint | null | undefined>} Params
 * @typedef {{signal: AbortSignal, params: URLSearchParams}} Visit The signal ends when the reader leaves.
 * @typedef {(visit: Visit) => (Node | string)[]} Page
 * @typedef {{path: string, draw: Page, tab?: string, under?: string}} Route
 */

const main = /** @type {HTMLElement} */ (document.querySelector("main"));

/** @type {(path: string) => Page} */
let pageAt = () => () => [];
let visit = new AbortController();
let shown = { path: "", params: new URLSearchParams() };

/**
 * Leaves out what is empty.
 * @param {Params} params
 */
export function queryOf(params) {
  const given = Object.entries(params).filter(([, value]) => (value ?? "") !== "");
  return given.length > 0 ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

/**
 * @param {string} path
 * @param {Params} [params]
 */
export const href = (path, params = {}) => `#/${path}${queryOf(params)}`;

/**
 * @param {string} path
 * @param {string} name
 */
export const link = (path, name) => Object.assign(document.createElement("a"), { href: href(path, { name }), textContent: name });

/**
 * @param {string} path
 * @param {Params} [params]
 */
export function go(path, params) {
  const target = href(path, params);
  history[target === location.hash ? "replaceState" : "pushState"](null, "", withHash(target));
  route();
}

/**
 * Goes somewhere in place of the present entry of the history.
 * @param {string} path
 * @param {Params} [params]
 */
export function redirect(path, params) {
  history.replaceState(null, "", withHash(href(path, params)));
  route();
}

/** @param {string} hash */
const withHash = (hash) => new URL(hash, document.URL).href;

/**
 * Changes the URL and the visit's params, for a page that redraws itself.
 * @param {Params} changes
 * @param {{push?: boolean}} [how] With push, Back undoes the change.
 */
export function remember(changes, { push = false } = {}) {
  for (const [name, value] of Object.entries(changes)) {
    if ((value ?? "") === "") {
      shown.params.delete(name);
    } else {
      shown.params.set(name, String(value));
    }
  }
  const target = href(shown.path, Object.fromEntries(shown.params));
  if (target !== location.hash) {
    history[push ? "pushState" : "replaceState"]({ scrollY }, "", withHash(target));
  }
}

/** Stops the page, and removes it. */
export function leave() {
  visit.abort();
  main.replaceChildren();
}

/** Draws the page that the URL names. */
export function route() {
  const place = history.state?.scrollY ?? 0;
  leave();
  visit = new AbortController();
  const { signal } = visit;
  const [path, ...query] = location.hash.replace(/^#\/?/, "").split("?");
  shown = { path, params: new URLSearchParams(query.join("?")) };
  const content = pageAt(path)({ signal, params: shown.params });
  if (signal.aborted) {
    return; // The page has sent its reader elsewhere.
  }
  main.replaceChildren(...content);
  document.title = [main.querySelector("h1")?.textContent, "Sluice"].filter(Boolean).join(" · ");
  keepScroll(place, signal);
}

/**
 * Returns to a place once enough of the page has arrived, and from then on notes
 * the place in the history. The browser would try too early.
 * @param {number} place
 * @param {AbortSignal} signal
 */
function keepScroll(place, signal) {
  const growth = new ResizeObserver(() => {
    scrollTo(0, place);
    if (scrollY >= place - 1) {
      arrive();
    }
  });
  let hasArrived = false;
  function arrive() {
    hasArrived = true;
    growth.disconnect();
  }
  growth.observe(main);
  signal.addEventListener("abort", arrive);
  for (const takingOver of ["wheel", "pointerdown", "keydown"]) {
    addEventListener(takingOver, arrive, { signal, passive: true });
  }

  // Browsers limit how often the history may be changed.
  let pending = 0;
  const save = () => hasArrived && !signal.aborted && history.replaceState({ scrollY }, "");
  const saveSoon = () => {
    clearTimeout(pending);
    pending = setTimeout(save, 150);
  };
  addEventListener("scroll", saveSoon, { signal });
  addEventListener("click", save, { signal, capture: true });
}

/** @param {(path: string) => Page} find */
export function follow(find) {
  pageAt = find;
  history.scrollRestoration = "manual";
  addEventListener("hashchange", route);
  route();
}
