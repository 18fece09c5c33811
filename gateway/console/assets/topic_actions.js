// The buttons that change topics.

/** @typedef {import("./dom.js").Content} Content */

/** @type {(list: {refresh: () => unknown}) => Content[]} */
export const topicListActions = () => [];

/** @type {(name: string, refresh: () => unknown) => Content[]} */
export const topicActions = () => [];
