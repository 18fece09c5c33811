// Tells the reader when the server has stopped answering, since the page would otherwise look live.

import { time } from "./format.js";
import { banner } from "./shell.js";

/** A frozen server refuses nothing, so this much silence counts as a failure. */
const patienceMs = 5000;

let lastAnswer = 0;

/** @param {string} problem */
export function reportOutage(problem) {
  const age = lastAnswer ? ` What you see is from ${time(lastAnswer).slice(11, 19)} UTC.` : "";
  banner("connection", `${problem}${age} Trying again…`, "danger");
  document.body.classList.add("offline");
}

export function reportAnswer() {
  lastAnswer = Date.now();
  banner("connection", null);
  document.body.classList.remove("offline");
}

/** Watches over a request, until the function that it returns is called. */
export function expectAnswer() {
  const asked = Date.now();
  const timer = setTimeout(() => lastAnswer <= asked && reportOutage("The server is not answering."), patienceMs);
  return () => clearTimeout(timer);
}
