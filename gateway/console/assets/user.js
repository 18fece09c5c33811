/** Who is at the console. It is filled in before any page is drawn. */
export const user = {
  /** It is "" with logins off. */
  name: "",
  tenant: "",
  /** It is 0 unless the user has logged in on the login page. */
  useIntervalMs: 0,
  /** @type {Record<string, boolean>} Whether the user has a right to each page that needs one. */
  pages: {},
  /** It is "" if the console makes changes. */
  whyNoChanges: "",
  mayCreateTopics: false,
  allowsFaults: false,
};
