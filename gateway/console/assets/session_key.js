// The page's half of a session's secret. The other half is a cookie, which every port of the
// host is sent. This storage belongs to one port, and is shared by its tabs.

const item = `session ${location.pathname}`;

/** Returns "" if there is none. */
export function sessionKey() {
  try {
    return localStorage.getItem(item) ?? "";
  } catch {
    return ""; // A browser that blocks cookies blocks this too, and can still use a server without logins.
  }
}

/** @param {string} key */
export const saveSessionKey = (key) => localStorage.setItem(item, key);

export const forgetSessionKey = () => localStorage.removeItem(item);

/** @param {() => void} changed Called when another tab logs in or out. */
export const watchSessionKey = (changed) => addEventListener("storage", (event) => event.key === item && changed());
