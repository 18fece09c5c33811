// Requests to the server. Whatever goes wrong becomes an ApiError with a plain sentence.

import { expectAnswer, reportAnswer, reportOutage } from "./connection.js";
import { queryOf } from "./router.js";
import { sessionKey } from "./session_key.js";

/** @typedef {import("./router.js").Params} Params */

/** This is more than the server gives a request, so that its own account of a delay comes first. */
const timeoutMs = 20_000;

export const hooks = { unauthorized: () => {} };

export class ApiError extends Error {
  /**
   * @param {number} status It is 0 if there was no answer.
   * @param {string} message
   */
  constructor(status, message, retryAfterMs = 0) {
    super(message);
    this.status = status;
    this.retryAfterMs = retryAfterMs;
    /** The same request may succeed later. */
    this.isPassing = [0, 429, 502, 503, 504].includes(status);
    /** The banner tells of it. */
    this.isOutage = status === 0 || status === 503;
  }
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * A name that starts with a slash is a path from the server's root.
 * @param {string} name
 * @param {Params} [query]
 */
export function urlOf(name, query = {}) {
  const url = new URL(`${name.startsWith("/") ? ".." : "api/"}${name}${queryOf(query)}`, location.href);
  // A page opened with a login in its URL may not repeat it in a request.
  return Object.assign(url, { username: "", password: "" }).href;
}

/** @param {ArrayBuffer} body */
const textOf = (body) => new TextDecoder().decode(body);

/**
 * Integers that a number would round become bigints.
 * @param {string} text
 */
function parse(text) {
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const exact = (_, value, { source = "" } = {}) => (typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value);
  return text ? JSON.parse(text, exact) : undefined;
}

/**
 * @param {Response} response
 * @param {string} body
 */
function refusal(response, body) {
  const type = response.headers.get("Content-Type") ?? "";
  const fields = type.includes("json") ? parse(body) : { error: type.startsWith("text/plain") ? body : "" };
  const text = String(fields?.error || fields?.message || `the server answered with the status ${response.status}`).trim();
  const sentence = `${text[0].toUpperCase()}${text.slice(1)}${/[.?!]$/.test(text) ? "" : "."}`;
  return new ApiError(response.status, sentence, 1000 * Number(response.headers.get("Retry-After")) || 0);
}

/**
 * @param {string} url
 * @param {RequestInit} init
 * @param {string} ifLost What to add if there is no answer.
 */
async function request(url, init, ifLost = "") {
  const timeout = AbortSignal.timeout(timeoutMs);
  const signal = init.signal ? AbortSignal.any([init.signal, timeout]) : timeout;
  const stopWatching = expectAnswer();
  let response;
  let body;
  try {
    response = await fetch(url, { ...init, signal, headers: { "X-Requested-With": "sluice-console", "Sluice-Session": sessionKey(), ...init.headers } });
    body = await response.arrayBuffer();
  } catch {
    init.signal?.throwIfAborted();
    const problem = timeout.aborted ? "The server is not answering." : "The server cannot be reached.";
    reportOutage(problem);
    throw new ApiError(0, problem + ifLost);
  } finally {
    stopWatching();
  }

  const error = response.ok ? undefined : refusal(response, textOf(body));
  if (error?.isOutage) {
    reportOutage(error.message);
  } else {
    reportAnswer();
  }
  if (response.status === 401) {
    hooks.unauthorized();
  }
  if (error) {
    throw error;
  }
  return body;
}

/** Proxies take about twice this. A cursor is longer in a topic with a thousand partitions or more, and goes in a body. */
const longestURL = 4000;

/**
 * @param {string} name
 * @param {Params} query
 * @param {AbortSignal} [signal]
 */
export function getBytes(name, query, signal) {
  const url = urlOf(name, query);
  if (url.length > longestURL && ["records", "tail", "search"].includes(name)) {
    return request(urlOf(name), { signal, method: "QUERY", body: new URLSearchParams(queryOf(query)) });
  }
  return request(url, { signal });
}

/**
 * @param {string} name
 * @param {Params} query
 * @param {AbortSignal} [signal]
 */
export const get = async (name, query, signal) => parse(textOf(await getBytes(name, query, signal)));

/**
 * Makes a change, once.
 * @param {"POST" | "PUT" | "PATCH" | "DELETE"} method
 * @param {string} name
 * @param {{query?: Params, body?: unknown}} [what]
 */
export async function send(method, name, { query, body } = {}) {
  const init = { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return parse(textOf(await request(urlOf(name, query), init, " The change may or may not have been made.")));
}

/**
 * Ends early with the signal.
 * @param {number} ms
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export function sleep(ms, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal.aborted ? 0 : Math.min(ms, 2 ** 31 - 1));
    signal.addEventListener("abort", wake);
  });
}

/** A quota may be raised meanwhile, and a refused request costs nothing. So no wait is longer than this. */
const longestWaitMs = 10_000;

/**
 * Repeats an attempt while it fails in a way that may pass.
 * @template T
 * @param {AbortSignal} signal
 * @param {() => Promise<T>} attempt
 * @param {(error: ApiError) => void} [onWait]
 * @returns {Promise<T>}
 */
export async function persist(signal, attempt, onWait) {
  for (let backoffMs = 500; ; backoffMs = Math.min(2 * backoffMs, 4000)) {
    signal.throwIfAborted();
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof ApiError && error.isPassing)) {
        throw error;
      }
      onWait?.(error);
      await sleep(Math.min(error.retryAfterMs, longestWaitMs) || backoffMs, signal);
    }
  }
}
