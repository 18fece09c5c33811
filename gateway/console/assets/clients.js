import { get } from "./api.js";
import { section } from "./dom.js";
import { count, time } from "./format.js";
import { live } from "./live.js";
import { table } from "./table.js";

/** @typedef {{address: string, protocol: string, user: string, clientId: string, since: string, requests: number}} Client */

/** @type {import("./router.js").Page} */
export function clientList({ signal }) {
  const list = live(signal, 2000, async () => {
    /** @type {Client[] | null} */
    const clients = await get("clients", {}, signal);
    return table(clients, "No client is connected to this gateway.", {
      Address: (c) => c.address,
      Protocol: (c) => c.protocol,
      User: (c) => c.user || "–",
      "Client id": (c) => c.clientId || "–",
      "#Connected since": (c) => time(c.since),
      "#Requests": (c) => count(c.requests),
    });
  });
  return [section("Connected clients", list)];
}
