import { auditPage } from "./audit.js";
import { bucketPage } from "./bucket.js";
import { clientList } from "./clients.js";
import { faultList } from "./faults.js";
import { groupPage } from "./group.js";
import { groupList } from "./groups.js";
import { limitList } from "./limits.js";
import { overview } from "./overview.js";
import { quotaList } from "./quotas.js";
import { recordPage } from "./record.js";
import { redirect } from "./router.js";
import { subjectList, subjectPage } from "./schemas.js";
import { tenantList, tenantPage } from "./tenants.js";
import { topicPage } from "./topic.js";
import { topicList } from "./topics.js";

/**
 * A list's URL with a name, which people have in their bookmarks, leads to the page of that one item.
 * @param {import("./router.js").Page} list
 * @param {string} itemPath
 * @returns {import("./router.js").Page}
 */
const unlessNamed = (list, itemPath) => (visit) => {
  if (!visit.params.has("name")) {
    return list(visit);
  }
  redirect(itemPath, { name: visit.params.get("name") });
  return [];
};

/**
 * Every page. One with a tab is in the navigation, and one that is under another lights that one's tab.
 * @type {import("./router.js").Route[]}
 */
export const pages = [
  { path: "", tab: "Overview", draw: overview },
  { path: "topics", tab: "Topics", draw: unlessNamed(topicList, "topic") },
  { path: "topic", under: "topics", draw: topicPage },
  { path: "record", under: "topics", draw: recordPage },
  { path: "schemas", tab: "Schemas", draw: subjectList },
  { path: "schema", under: "schemas", draw: subjectPage },
  { path: "groups", tab: "Groups", draw: unlessNamed(groupList, "group") },
  { path: "group", under: "groups", draw: groupPage },
  { path: "clients", tab: "Clients", draw: clientList },
  { path: "quotas", tab: "Quotas", draw: quotaList },
  { path: "tenants", tab: "Tenants", draw: tenantList },
  { path: "tenant", under: "tenants", draw: tenantPage },
  { path: "limits", tab: "Limits", draw: limitList },
  { path: "bucket", tab: "Bucket", draw: bucketPage },
  { path: "audit", tab: "Audit", draw: auditPage },
  { path: "faults", tab: "Faults", draw: faultList },
];
