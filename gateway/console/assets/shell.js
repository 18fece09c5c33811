// What surrounds every page: the navigation, the user's corner, banners and toasts.

import { element, heading, note, notice } from "./dom.js";
import { patchChildren } from "./patch.js";
import { follow, href } from "./router.js";

/** @typedef {import("./router.js").Route} Route */

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));

export const userSlot = byId("user");

/** @type {Route[]} */
let routes = [];
/** @type {(path: string) => boolean} */
let isOffered = () => true;
/** @type {string | undefined} */
let currentTab;

function drawTabs() {
  const offered = routes.filter((route) => route.tab && isOffered(route.path));
  const links = offered.map(({ path, tab = "" }) => element("a", { href: href(path), ariaCurrent: path === currentTab ? "page" : null }, tab));
  patchChildren(byId("pages"), links);
}

/** @param {(path: string) => boolean} offered */
export function showTabs(offered) {
  isOffered = offered;
  drawTabs();
}

const missingPage = () => [heading("No such page"), note("The console has no page at this address.")];

/** @param {Route[]} pages */
export function startRouter(pages) {
  routes = pages;
  follow((path) => {
    const found = routes.find((route) => route.path === path);
    currentTab = found?.under ?? found?.path;
    drawTabs();
    return found?.draw ?? missingPage;
  });
}

/** @type {Map<string, HTMLElement>} */
const banners = new Map();

/**
 * Shows a line above every page, until it is replaced by null.
 * @param {string} id
 * @param {import("./dom.js").Content | null} content
 * @param {import("./dom.js").Tone} [tone]
 */
export function banner(id, content, tone = "warning") {
  const shown = banners.get(id);
  if (content === null) {
    shown?.remove();
    banners.delete(id);
  } else if (shown) {
    shown.className = `notice ${tone}`;
    patchChildren(shown, [content]);
  } else {
    banners.set(id, byId("banners").appendChild(notice(content, tone)));
  }
}

/** @param {string} text */
export function toast(text) {
  const shown = byId("toasts").appendChild(element("div", {}, text));
  setTimeout(() => shown.remove(), 5000);
}
