// Finds out who the reader is, and then starts the pages. Whenever that changes the document
// is loaded again, which keeps the URL and leaves nothing of one user for the next.

import { ApiError, get, hooks, messageOf, persist, send, sleep } from "./api.js";
import { followerPage } from "./bucket.js";
import { badge, button, element, heading, note, notice } from "./dom.js";
import { watchFaults } from "./faults_banner.js";
import { loginPage } from "./login.js";
import { patchChildren } from "./patch.js";
import { redirect } from "./router.js";
import { forgetSessionKey, watchSessionKey } from "./session_key.js";
import { showTabs, startRouter, toast, userSlot } from "./shell.js";
import { user } from "./user.js";

/** @typedef {import("./router.js").Route} Route */

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const forever = new AbortController().signal;

/** A page that asks for nothing itself still goes this soon after its session has. */
const checkIntervalMs = 15_000;

const isUnauthorized = (/** @type {unknown} */ error) => error instanceof ApiError && error.status === 401;
const isOffered = (/** @type {string} */ path) => user.pages[path] !== false;

/** @param {Route[]} pages */
export async function startSession(pages) {
  watchSessionKey(() => location.reload());
  let takesTokens = false;
  try {
    await persist(forever, async () => {
      takesTokens = (await awaitLead()).takesTokens;
      await learnUser();
    });
  } catch (error) {
    main.replaceChildren(isUnauthorized(error) ? loginPage(takesTokens) : notice(messageOf(error), "danger"));
    main.querySelector("input")?.focus();
    return;
  }
  userSlot.replaceChildren(...userCorner());
  hooks.unauthorized = checkSession;
  setInterval(() => document.hidden || checkSession(), checkIntervalMs);
  reportUse();
  watchFaults();
  startRouter(pages.map((page) => (page.path === "" ? { ...page, draw: landing(page, pages) } : page)));
}

/** Shows who leads for as long as this server does not. */
async function awaitLead() {
  for (;;) {
    const server = await get("server", {});
    if (!server.following) {
      return server;
    }
    patchChildren(main, followerPage(server.following));
    await sleep(2000, forever);
  }
}

async function learnUser() {
  Object.assign(user, await get("session", {}));
  showTabs(isOffered);
}

let isChecking = false;

async function checkSession() {
  if (isChecking) {
    return;
  }
  isChecking = true;
  const before = `${user.tenant} ${user.name}`;
  const hasEnded = await learnUser().then(() => before !== `${user.tenant} ${user.name}`, isUnauthorized);
  if (hasEnded) {
    location.reload();
  }
  isChecking = hasEnded;
}

/** Only a person keeps a session from going idle. The requests of a page that redraws itself do not. */
function reportUse() {
  let reported = 0;
  function report() {
    if (user.useIntervalMs > 0 && Date.now() - reported >= user.useIntervalMs) {
      reported = Date.now();
      send("PUT", "session").catch(() => {}); // The page's own requests tell of any problem.
    }
  }
  for (const act of ["click", "keydown", "wheel", "touchstart"]) {
    addEventListener(act, report, { capture: true, passive: true });
  }
  report();
}

function userCorner() {
  return [
    user.whyNoChanges ? Object.assign(badge("Read-only"), { title: user.whyNoChanges }) : "",
    user.tenant ? Object.assign(badge(user.tenant, "info"), { title: "Your tenant" }) : "",
    user.name ? element("span", { className: "user", title: user.name }, user.name) : "",
    user.useIntervalMs > 0 ? button("Log out", logOut) : "",
  ];
}

async function logOut() {
  try {
    await send("DELETE", "session");
  } catch (error) {
    if (!isUnauthorized(error)) {
      toast(`You are not logged out. ${messageOf(error)}`);
      return;
    }
  }
  forgetSessionKey();
  location.replace(location.pathname);
}

/**
 * Sends a user who may not see the first page to one that they may.
 * @param {Route} home
 * @param {Route[]} pages
 * @returns {import("./router.js").Page}
 */
const landing = (home, pages) => (visit) => {
  const first = pages.find((page) => page.tab && user.pages[page.path]);
  if (first === home) {
    return home.draw(visit);
  }
  if (first) {
    redirect(first.path);
    return [];
  }
  return [heading("Nothing to show yet"), note("You are logged in, and have no rights so far. An administrator can give you some with “sluice acl add”.")];
};
