import { button, element } from "./dom.js";

/**
 * A list of inputs that the reader can add rows to, such as a record's headers.
 * @param {string} noun
 * @param {() => HTMLElement[]} inputs Makes those of one row.
 */
export function rowsOf(noun, inputs) {
  const rows = element("div", { className: "stack" });
  const add = button(`Add a ${noun}`, () => {
    const made = inputs();
    const remove = button("Remove", () => {
      row.remove();
      add.focus();
    }, "quiet");
    const row = element("div", { className: "row inputs" }, ...made, remove);
    rows.append(row);
    made[0].focus();
  });
  return element("div", { className: "stack" }, rows, element("div", {}, add));
}

/**
 * @param {string} name
 * @param {string} label
 * @param {Partial<HTMLInputElement>} [more]
 */
export const smallInput = (name, label, more) =>
  element("input", { name, placeholder: label, ariaLabel: label, autocomplete: "off", spellcheck: false, ...more });
