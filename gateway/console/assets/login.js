import { messageOf, send } from "./api.js";
import { button, element, field, notice } from "./dom.js";
import { saveSessionKey, sessionKey } from "./session_key.js";

/**
 * Stands in for the page that the URL names, which appears after the login.
 * @param {boolean} takesTokens
 */
export function loginPage(takesTokens) {
  document.title = "Log in · Sluice";
  const name = element("input", { name: "user", required: true, autocomplete: "username", autocapitalize: "none", spellcheck: false });
  const password = element("input", { name: "password", type: "password", required: true, autocomplete: "current-password" });
  const token = element("textarea", { name: "token", rows: 5, required: true, spellcheck: false });
  const withPassword = [field("User", name), field("Password", password)];
  const withToken = [field("Token", token, "An access token from your single sign-on. The session ends when it expires.")];
  const fields = element("div", { className: "stack" }, ...withPassword);
  const problem = element("div", {}, sessionKey() ? notice("Your session has ended. Log in again to go on.") : "");

  const other = button("Use a token", swap, "quiet");
  function swap() {
    const toToken = !token.isConnected;
    fields.replaceChildren(...(toToken ? withToken : withPassword));
    other.textContent = toToken ? "Use a password" : "Use a token";
    (toToken ? token : name).focus();
  }

  const submit = element("button", { className: "primary" }, "Log in");
  const form = element("form", { className: "stack" }, element("h1", {}, "Log in to Sluice"), problem, fields, submit, takesTokens ? other : "");
  async function logIn() {
    const pasted = token.value.replace(/^\s*Bearer\s/i, "").replace(/\s/g, "");
    const body = token.isConnected ? { token: pasted } : { user: name.value.trim(), password: password.value };
    form.ariaBusy = "true";
    try {
      saveSessionKey((await send("POST", "session", { body })).key);
      location.reload();
    } catch (error) {
      problem.replaceChildren(notice(messageOf(error), "danger"));
      form.ariaBusy = null;
      password.select();
    }
  }
  form.onsubmit = (event) => {
    event.preventDefault();
    if (!form.ariaBusy) {
      logIn();
    }
  };
  return element("section", { className: "login" }, form);
}
