import { heading, section } from "./dom.js";
import { count, toTheSecond } from "./format.js";
import { pagedList } from "./list.js";

/** @typedef {{address: string, protocol: string, user: string, clientId: string, since: string, requests: number}} Client */

/** @type {import("./table.js").Columns<Client>} */
const columns = {
  Address: (c) => c.address,
  Protocol: (c) => c.protocol,
  User: (c) => c.user || "–",
  "Client id": (c) => c.clientId || "–",
  "#Connected since": (c) => toTheSecond(c.since),
  "#Requests": (c) => count(c.requests),
};

/** @type {import("./router.js").Page} */
export function clientList(visit) {
  const list = pagedList(visit, { api: "clients", noun: "connection", intervalMs: 2000, ifEmpty: "No client is connected to this server.", columns });
  return [heading("Clients"), section("", list)];
}
