// The form for a search. Its inputs have the names that they have in the URL.

import { choice, element, field, note, section } from "./dom.js";
import { remember } from "./router.js";
import { millisOf, scopeFields, scopeOf } from "./scope.js";
import { searchRun } from "./search_run.js";

const places = { anywhere: "Anywhere", key: "The key", value: "The value", header: "A header", field: "A field of the value" };

/** @param {URLSearchParams} params */
function queryOf(params) {
  const to = millisOf(params.get("to"));
  const condition = Object.fromEntries(["in", "path", "match", "text"].map((name) => [name, params.get(name)]));
  // The last second of the range is included.
  return { ...scopeOf(params), ...condition, from: millisOf(params.get("from")), to: typeof to === "number" ? to + 999 : to };
}

/** @type {import("./router.js").Page} */
export function searchTab({ signal, params }) {
  /** @type {(name: string, more: Partial<HTMLInputElement>) => HTMLInputElement} */
  const input = (name, more) => element("input", { name, value: params.get(name) ?? "", spellcheck: false, ...more });
  const place = choice("in", places, params.get("in"));
  const path = input("path", {});
  const pathField = field("Name", path);
  const text = Object.assign(field("Text", input("text", { type: "search", placeholder: "Text, a number, or bytes in hex" })), { className: "field grow" });
  const moment = (/** @type {string} */ name) => input(name, { type: "datetime-local", step: "1" });
  const form = element(
    "form",
    {},
    element("div", { className: "toolbar" }, field("Look in", place), pathField, field("That", choice("match", { contains: "Contains", is: "Is exactly" }, params.get("match"))), text),
    element("div", { className: "toolbar" }, field("From (UTC)", moment("from")), field("To (UTC)", moment("to")), ...scopeFields(params), element("button", { className: "primary" }, "Search")),
  );
  const results = element("div", { id: "records" }, note("A search goes back from the newest records, or from the end of the range, and counts toward your quota for reads."));
  let running = new AbortController();

  function showInputs() {
    pathField.hidden = place.value !== "header" && place.value !== "field";
    path.disabled = pathField.hidden;
    path.placeholder = place.value === "header" ? "Any header" : "customer.city";
  }

  /** @param {boolean} isFresh */
  function start(isFresh) {
    running.abort();
    running = new AbortController();
    results.replaceChildren(searchRun(AbortSignal.any([signal, running.signal]), queryOf(params), isFresh));
  }

  place.onchange = showInputs;
  form.onsubmit = (event) => {
    event.preventDefault();
    remember({ path: "", .../** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form))) }, { push: true });
    start(true);
  };
  showInputs();
  if (params.has("in") || params.has("text")) {
    start(false);
  }
  return [section("", form, results)];
}
