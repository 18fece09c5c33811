import { messageOf } from "./api.js";
import { button, element, field, notice } from "./dom.js";

/** Thrown by run, this keeps the dialog open with nothing to tell. */
export class Withdrawn extends Error {}

/**
 * Asks before a change, and makes it. A failure is shown in the dialog, with what was typed.
 * @param {object} question
 * @param {string} question.title
 * @param {import("./dom.js").Content[]} question.content Its inputs are part of the form that run is given.
 * @param {string} question.action The text of the button that agrees.
 * @param {"primary" | "danger"} [question.tone]
 * @param {string} [question.typeToConfirm] What must be typed first, for a change that cannot be undone.
 * @param {(form: FormData) => Promise<unknown>} question.run
 * @returns {Promise<boolean>} Whether the change was made.
 */
export function confirmDialog({ title, content, action, tone = "primary", typeToConfirm, run }) {
  const dialog = element("dialog", { ariaLabel: title });
  const agree = element("button", { className: tone, disabled: typeToConfirm !== undefined }, action);
  const typed = element("input", { name: "confirmation", autocomplete: "off", spellcheck: false });
  typed.oninput = () => {
    agree.disabled = typed.value.trim() !== typeToConfirm;
  };
  const problem = element("div");
  const form = element(
    "form",
    { className: "stack" },
    element("h2", {}, title),
    ...content,
    typeToConfirm === undefined ? "" : field(`Type ${typeToConfirm} to confirm`, typed),
    problem,
    element("div", { className: "row end" }, button("Cancel", () => dialog.close()), agree),
  );
  dialog.append(form);

  let attempt = Promise.resolve(false);
  async function change() {
    form.ariaBusy = "true";
    try {
      await run(new FormData(form));
      dialog.close();
      return true;
    } catch (error) {
      problem.replaceChildren(error instanceof Withdrawn ? "" : notice(messageOf(error), "danger"));
      return false;
    } finally {
      form.ariaBusy = null;
    }
  }
  form.oninput = () => problem.replaceChildren();
  form.onsubmit = (event) => {
    event.preventDefault();
    if (!form.ariaBusy) {
      attempt = change();
    }
  };

  const open = new AbortController();
  addEventListener("hashchange", () => dialog.close(), { signal: open.signal });
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      open.abort();
      dialog.remove();
      resolve(attempt);
    };
  });
}
