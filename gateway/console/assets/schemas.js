// The registry's subjects, and one subject's versions.

import { get } from "./api.js";
import { abridged, differences } from "./diff.js";
import { choice, copyButton, element, facts, field, heading, note, notice, section } from "./dom.js";
import { plural, toTheSecond } from "./format.js";
import { coloured, indented } from "./json.js";
import { pagedList } from "./list.js";
import { live } from "./live.js";
import { href, link, remember } from "./router.js";
import { table } from "./table.js";
import { languageOf } from "./value.js";

/**
 * @typedef {import("./value.js").SchemaRef & {deleted: boolean, time: number}} Version
 * @typedef {{name: string, subject: string, version: number}} Reference
 * @typedef {Version & {text: string, references: Reference[], metadata?: object, ruleSet?: object}} Schema
 * @typedef {{versions: Version[], compatibility: string, shown: Schema, against?: Schema}} Subject
 */

/** @param {Version} v */
const registered = (v) => (v.time ? toTheSecond(v.time) : "–");

/** @type {import("./router.js").Page} */
export function subjectList(visit) {
  /** @type {import("./table.js").Columns<Version>} */
  const columns = {
    Subject: (v) => link("schema", v.subject),
    Language: (v) => languageOf(v.type),
    "#Latest version": (v) => String(v.version),
    "#Schema id": (v) => String(v.id),
    "#Registered": registered,
  };
  const ifEmpty = "No schemas are listed. They appear here once a serializer or “sluice schema register” has registered one that you may read.";
  return [heading("Schemas"), section("", pagedList(visit, { api: "schemas", noun: "subject", ifEmpty, columns }))];
}

/** @param {Schema} s */
const textOf = (s) => (s.type === "PROTOBUF" ? s.text.trimEnd() : indented(s.text));

/**
 * What else makes a version differ from another.
 * @param {Schema} s
 */
const extrasOf = ({ metadata, ruleSet }) => (metadata || ruleSet ? indented(JSON.stringify({ metadata, ruleSet })) : "");

/** @param {Schema} s */
const comparedText = (s) => [textOf(s), ...s.references.map((r) => `Refers to ${r.name}: ${r.subject}, version ${r.version}`), extrasOf(s)].filter(Boolean).join("\n");

/**
 * @param {Schema} before
 * @param {Schema} after
 */
function comparison(before, after) {
  const lines = differences(comparedText(before), comparedText(after));
  const [added, removed] = ["added", "removed"].map((change) => lines.filter((line) => line.change === change).length);
  const tags = /** @type {const} */ ({ same: "span", added: "ins", removed: "del" });
  const drawn = element("pre", { className: "diff" });
  for (const { change, text } of abridged(lines)) {
    drawn.append(element(tags[change], {}, `${text}\n`));
  }
  return [note(`From version ${before.version} to version ${after.version}: ${plural(added, "line")} added, and ${plural(removed, "line")} removed.`), drawn];
}

/** @param {Schema} s */
function schemaText(s) {
  /** @type {import("./table.js").Columns<Reference>} */
  const columns = {
    Name: (r) => r.name,
    Subject: (r) => element("a", { href: href("schema", { name: r.subject, version: r.version }) }, r.subject),
    "#Version": (r) => String(r.version),
  };
  return [
    element("pre", {}, s.type === "PROTOBUF" ? textOf(s) : coloured(textOf(s))),
    ...(s.references.length > 0 ? [element("h3", {}, "References"), table(s.references, "", columns)] : []),
    ...(extrasOf(s) ? [element("h3", {}, "Metadata and rules"), element("pre", {}, coloured(extrasOf(s)))] : []),
  ];
}

/**
 * @param {Subject} subject
 * @param {(changes: import("./router.js").Params) => void} change
 */
function subjectView({ versions, compatibility, shown, against }, change) {
  /**
   * @param {"version" | "against"} name
   * @param {Version | undefined} selected
   */
  function picker(name, selected) {
    const labels = Object.fromEntries(versions.map((v) => [v.version, `Version ${v.version}${v.deleted ? " (deleted)" : ""}`]));
    const select = choice(name, name === "against" ? { ...labels, "": "Nothing" } : labels, String(selected?.version ?? ""));
    select.onchange = ({ target }) => change({ version: shown.version, [name]: /** @type {HTMLSelectElement} */ (target).value });
    return select;
  }
  const earlier = versions.findLast((v) => v.version < shown.version);
  const toolbar = element(
    "div",
    { className: "toolbar" },
    field("Show", picker("version", shown)),
    versions.length > 1 ? field("Compare with", picker("against", against)) : "",
    element(
      "div",
      { className: "row" },
      earlier && !against ? element("a", { className: "button", href: href("schema", { name: shown.subject, version: shown.version, against: earlier.version }) }, "What changed") : "",
      copyButton(textOf(shown)),
    ),
  );
  const figures = facts({
    Language: languageOf(shown.type),
    "Schema id": String(shown.id),
    Registered: registered(shown),
    Versions: String(versions.filter((v) => !v.deleted).length),
    ...(compatibility && { Compatibility: compatibility }),
  });
  const deleted = shown.deleted ? notice("This version has been deleted. Records that name it can still be decoded.", "warning") : "";
  const content = element("div", { className: "part" }, ...(against ? comparison(against, shown) : schemaText(shown)));
  return element("div", {}, figures, deleted, section("", toolbar, content));
}

/** @type {import("./router.js").Page} */
export function subjectPage({ signal, params }) {
  const name = params.get("name") ?? "";
  const view = live(signal, Number.POSITIVE_INFINITY, async (turn) =>
    subjectView(await get("schema", { name, version: params.get("version"), against: params.get("against") }, turn), change),
  );
  /** @param {import("./router.js").Params} changes */
  function change(changes) {
    remember(changes, { push: true });
    view.refresh();
  }
  return [heading(name, { parent: ["Schemas", "schemas"] }), view];
}
