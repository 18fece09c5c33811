import { clientList } from "./clients.js";
import { groupList, groupPage } from "./groups.js";
import { overview } from "./overview.js";
import { quotaSection } from "./quotas.js";
import { topicList, topicPage } from "./topics.js";

/**
 * @param {string} path
 * @param {string | null} name
 * @param {AbortSignal} signal Ends when the reader leaves the page.
 */
function page(path, name, signal) {
  switch (path) {
    case "#/topics":
      return name === null ? topicList(signal) : topicPage(signal, name);
    case "#/groups":
      return name === null ? groupList(signal) : groupPage(signal, name);
    case "#/clients":
      return clientList(signal);
    case "#/quotas":
      return [quotaSection(signal)];
    default:
      return overview(signal);
  }
}

let current = new AbortController();

function route() {
  current.abort();
  current = new AbortController();
  const [path, query] = (location.hash || "#/").split("?");
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.getAttribute("href") === path ? "page" : null;
  }
  document.querySelector("main")?.replaceChildren(...page(path, new URLSearchParams(query).get("name"), current.signal));
}

addEventListener("hashchange", route);
route();
