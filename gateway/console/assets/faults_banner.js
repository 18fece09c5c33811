// Tells every reader while requests are being failed on purpose, so that nobody takes that for an outage.

import { get } from "./api.js";
import { element } from "./dom.js";
import { plural } from "./format.js";
import { href } from "./router.js";
import { banner } from "./shell.js";
import { user } from "./user.js";

const intervalMs = 2000;

export async function checkFaults() {
  const answer = await get("faults", {}).catch(() => {}); // The shell tells of a server that does not answer.
  if (!answer) {
    return;
  }
  const link = user.pages.faults ? element("a", { href: href("faults") }, "Show faults") : "";
  const text = `${plural(answer.active, "fault")} ${answer.active === 1 ? "is" : "are"} active, so some requests fail on purpose. `;
  banner("faults", answer.active > 0 ? element("span", {}, text, link) : null);
}

export async function watchFaults() {
  if (!document.hidden && user.allowsFaults) {
    await checkFaults();
  }
  setTimeout(watchFaults, intervalMs);
}
