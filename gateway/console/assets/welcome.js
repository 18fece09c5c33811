// What stands in place of an empty list of topics: how to reach this server.

import { get } from "./api.js";
import { command, element, note } from "./dom.js";

/** @typedef {{address: string, tls: boolean, user: string}} Address */

/**
 * Quotes a word for a shell, if it needs that.
 * @param {string} word
 */
const quoted = (word) => (/^[\w.:@-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);

/** @param {Address} server */
function commands({ address, tls, user }) {
  const sluice = [`--server ${quoted(address)}`, tls && "--tls", user && `--user ${quoted(user)}`].filter(Boolean).join(" ");
  const protocol = user ? `SASL_${tls ? "SSL" : "PLAINTEXT"}` : tls && "SSL";
  const login = user && `-X sasl.mechanism=SCRAM-SHA-256 -X sasl.username=${quoted(user)} -X sasl.password="$SLUICE_PASSWORD"`;
  const kcat = [`-b ${quoted(address)}`, protocol && `-X security.protocol=${protocol}`, login].filter(Boolean).join(" ");
  return {
    "Create a topic": `sluice topic create greetings ${sluice}`,
    "Write a record": `echo hello | sluice produce greetings ${sluice}`,
    "Write one with a Kafka client": `echo hello | kcat -P -t greetings ${kcat}`,
    "Read them": `sluice consume greetings ${sluice}`,
  };
}

/** @param {AbortSignal} signal */
export async function welcome(signal) {
  /** @type {Address} */
  const server = await get("address", {}, signal);
  return element(
    "div",
    { className: "welcome" },
    element("h2", {}, server.user ? "There are no topics yet, or none that you may see" : "There are no topics yet"),
    element("h3", {}, "Kafka clients and native clients connect to"),
    command(server.address),
    ...Object.entries(commands(server)).flatMap(([purpose, line]) => [element("h3", {}, purpose), command(line)]),
    server.user ? note("The commands take your password from the variable SLUICE_PASSWORD.") : "",
  );
}
