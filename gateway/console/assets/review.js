// Every change that has a form is made in two steps. The server first says what it would do, and the reader then agrees.

import { confirmDialog, Withdrawn } from "./dialog.js";

/**
 * @param {string} title
 * @param {import("./dom.js").Content[]} content The form.
 * @param {(form: FormData) => Promise<Parameters<typeof confirmDialog>[0]>} review
 * @returns {Promise<boolean>} Whether the change was made.
 */
export function reviewedChange(title, content, review) {
  async function run(/** @type {FormData} */ form) {
    if (!(await confirmDialog(await review(form)))) {
      throw new Withdrawn();
    }
  }
  return confirmDialog({ title, content, action: "Review", run });
}

/**
 * @param {FormData} form
 * @param {string} name
 */
export const textOf = (form, name) => String(form.get(name) ?? "");
