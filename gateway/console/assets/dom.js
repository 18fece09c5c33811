// Builds elements. Strings only ever become text nodes, never markup.

import { href } from "./router.js";

/**
 * @typedef {Node | string} Content
 * @typedef {"good" | "info" | "warning" | "danger" | ""} Tone
 */

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 * @param {Content[]} children
 * @returns {HTMLElementTagNameMap[K]}
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  made.append(...children);
  return made;
}

/** @param {Content[]} text */
export const note = (...text) => element("p", { className: "dim" }, ...text);

/**
 * @param {string} title
 * @param {Content[]} children
 */
export const section = (title, ...children) => element("section", {}, title ? element("h2", {}, title) : "", ...children);

/**
 * A page's title, with the way back above it and its buttons beside it.
 * @param {string} title
 * @param {{parent?: [text: string, path: string, params?: import("./router.js").Params], actions?: Content[]}} [more]
 */
export function heading(title, { parent, actions = [] } = {}) {
  const back = parent ? element("a", { className: "parent", href: href(parent[1], parent[2]) }, parent[0]) : "";
  return element("div", { className: "heading" }, element("div", {}, back, element("h1", {}, title)), element("div", { className: "row" }, ...actions));
}

/**
 * @param {string} text
 * @param {(event: MouseEvent) => unknown} onclick
 * @param {"primary" | "danger" | "quiet" | ""} [tone]
 */
export const button = (text, onclick, tone = "") => element("button", { type: "button", className: tone, onclick }, text);

/**
 * @param {Content} text
 * @param {Tone} [tone]
 */
export const badge = (text, tone = "") => element("span", { className: `badge ${tone}` }, text);

/**
 * @param {Content} content
 * @param {Tone} [tone]
 */
export const notice = (content, tone = "info") => element("div", { className: `notice ${tone}`, role: tone === "danger" ? "alert" : "status" }, content);

/** @param {Record<string, Content>} figures */
export function facts(figures) {
  const pairs = Object.entries(figures).map(([label, value]) => element("div", {}, element("dt", {}, label), element("dd", {}, value)));
  return element("dl", { className: "facts" }, ...pairs);
}

/**
 * @param {string} label
 * @param {HTMLElement} input
 * @param {string} [hint]
 */
export const field = (label, input, hint) =>
  element("label", { className: "field" }, element("span", {}, label), input, hint ? element("small", {}, hint) : "");

/**
 * @param {string} name
 * @param {Record<string, string>} labels By value.
 * @param {string | null} [selected]
 */
export function choice(name, labels, selected) {
  const options = Object.entries(labels).map(([value, label]) => element("option", { value, defaultSelected: value === (selected ?? "") }, label));
  return element("select", { name }, ...options);
}

/** @param {[text: string, href: string, isCurrent: boolean][]} list */
export function tabs(list) {
  const links = list.map(([text, target, isCurrent]) => element("a", { href: target, ariaCurrent: isCurrent ? "page" : null }, text));
  return element("nav", { className: "tabs" }, ...links);
}

/** @param {string} text */
async function copy(text) {
  if (navigator.clipboard) {
    return navigator.clipboard.writeText(text);
  }
  // Plain HTTP to another machine has no clipboard API.
  const focused = document.activeElement;
  const scratch = element("textarea", { value: text });
  document.body.append(scratch);
  scratch.select();
  document.execCommand("copy");
  scratch.remove();
  if (focused instanceof HTMLElement) {
    focused.focus();
  }
}

/**
 * @param {string} text
 * @param {string} [label]
 */
export function copyButton(text, label = "Copy") {
  return button(label, async (event) => {
    const pressed = /** @type {HTMLElement} */ (event.currentTarget);
    pressed.textContent = await copy(text).then(
      () => "Copied",
      () => "Not copied",
    );
    setTimeout(() => pressed.replaceChildren(label), 1500);
  });
}

/** @param {string} text */
export const command = (text) => element("div", { className: "command" }, element("code", {}, text), copyButton(text));
