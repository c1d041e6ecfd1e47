// Builds the page from text nodes alone: nothing here parses markup.

import { visible } from "./text.js";

/** @param {string} id */
export const byID = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const field = (id) => /** @type {HTMLInputElement} */ (byID(id));

/**
 * Returns an element. Hidden characters in its strings are written out and marked.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string | undefined | false)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function el(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children) {
    if (child) node.append(typeof child === "string" ? visible(child) : child);
  }
  return node;
}

/**
 * Returns nodes as one, however many there are.
 * @param {Node[]} nodes
 */
export function all(nodes) {
  const out = document.createDocumentFragment();
  for (const node of nodes) out.append(node);
  return out;
}

/** @param {string} text */
export const block = (text) => el("pre", {}, visible(text, "\n\t"));

/** @param {string} text */
export const code = (text) => el("code", {}, text);

const foldAt = 100;

/**
 * Returns code whose end is folded away if it is long, for text that is also shown whole elsewhere.
 * @param {string} text
 */
export function brief(text) {
  if (text.length <= foldAt) return code(text);
  const start = [...text.slice(0, foldAt)].slice(0, -1).join("");
  return el("details", { className: "brief" }, el("summary", {}, code(`${start}…`)), code(text.slice(start.length)));
}

/** @param {...(string | undefined | false)} parts */
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

/** @param {...(Node | string | undefined | false)} children */
export const quiet = (...children) => el("span", { className: "quiet" }, ...children);

/**
 * @param {string} text
 * @param {string} [tone]
 */
export const badge = (text, tone = text) => el("span", { className: `badge ${tone}` }, text);

/** @param {...(Node | string | undefined | false)} cells */
export const row = (...cells) => el("tr", {}, ...cells.map((cell) => el("td", {}, cell)));

/**
 * Returns a time of day, with the date unless it is today.
 * @param {string} iso
 */
export function when(iso) {
  const date = new Date(iso);
  const today = date.toDateString() === new Date().toDateString();
  const time = el("time", { dateTime: iso, title: date.toString() });
  time.textContent = date.toLocaleString([], { dateStyle: today ? undefined : "medium", timeStyle: today ? "medium" : "short" });
  return time;
}

/**
 * Replaces a list's items, and keeps the focus on the control that had it or, if that is gone, in its place.
 * @param {HTMLElement} list
 * @param {HTMLElement[]} items
 */
export function refill(list, items) {
  const focused = document.activeElement;
  const place = [...list.children].findIndex((item) => item.contains(focused));
  list.replaceChildren(all(items));
  if (place < 0) return;
  const item = items[Math.min(place, items.length - 1)] ?? list;
  item.tabIndex = -1;
  (document.getElementById(focused?.id ?? "") ?? item).focus({ preventScroll: true });
}

/**
 * Shows the dialog, and gives the focus back when it closes.
 * @param {(Node | string)[]} title
 * @param {...(Node | false)} body
 */
export function showDialog(title, ...body) {
  const dialog = /** @type {HTMLDialogElement} */ (byID("dialog"));
  byID("dialog-title").replaceChildren(el("span", {}, ...title));
  refill(byID("dialog-body"), [el("div", {}, ...body)]);
  if (dialog.open) return dialog;
  // The control that had the focus may have been drawn anew by then.
  const opener = document.activeElement?.id ?? "";
  dialog.onclose = () => document.getElementById(opener)?.focus();
  dialog.showModal();
  return dialog;
}

/** @param {{server?: string, tool?: string}} call */
export const callName = ({ server, tool }) => [server, tool].filter(Boolean).join("/");

const noticeMS = 8000;
let noticeTimer = 0;

/** @param {string} text */
export function notify(text) {
  byID("notice").replaceChildren(visible(text));
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => byID("notice").replaceChildren(), noticeMS);
}

/**
 * Shows a notice that stays until it is dismissed.
 * @param {string} text
 */
export function warn(text) {
  const dismiss = el("button", { onclick: () => warning.remove() }, "Dismiss");
  const warning = el("div", { className: "banner row" }, el("span", {}, visible(text, "\n")), dismiss);
  byID("warnings").append(warning);
}
