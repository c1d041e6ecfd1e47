// Builds the page from text nodes alone: nothing here parses markup.

/** Characters that hide or reorder text. Newlines and tabs are layout in a block. */
const hidden = /((?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}])/u;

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
 * @param {string} text
 * @param {string} [layout] the control characters to leave as they are
 */
export function visible(text, layout = "") {
  const out = document.createDocumentFragment();
  text.split(hidden).forEach((part, i) => {
    if (i % 2 === 0 || layout.includes(part)) return out.append(part);
    const name = { "\n": "\\n", "\r": "\\r", "\t": "\\t" }[part] ?? `\\u{${part.codePointAt(0)?.toString(16)}}`;
    out.append(el("mark", { title: "A hidden character" }, name));
  });
  return out;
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
 * Replaces a list's items, and keeps the focus on the control that had it.
 * @param {HTMLElement} list
 * @param {Node[]} items
 */
export function refill(list, items) {
  const focused = list.contains(document.activeElement) && document.activeElement?.id;
  list.replaceChildren(all(items));
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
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
