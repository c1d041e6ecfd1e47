// Shows an agent's text so that it can be read, but can neither hide nor reorder anything.

const scripts = ["Hebrew", "Arabic", "Syriac", "Thaana", "Nko", "Adlam", "Samaritan", "Mandaic", "Hanifi_Rohingya"];
const letter = String.raw`[[${scripts.map((name) => String.raw`\p{scx=${name}}`).join("")}]&&\p{L}]`;
const accent = String.raw`[\p{M}--\p{Default_Ignorable_Code_Point}]`;
/** A right-to-left word. Persian spells with the joiners between letters. */
const word = String.raw`${letter}(?:${accent}|[\u200c\u200d]?${letter})*`;
const phrase = String.raw`${word}(?: ${word})*`;
/** Whole emoji, whose joiners and selectors hide nothing. */
const emoji = String.raw`(?=\p{Emoji})\p{RGI_Emoji}`;
const hidden = String.raw`[[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]--[ ]]`;
const special = new RegExp(`(?<phrase>${phrase})|(?<hidden>${hidden})|${emoji}`, "gv");

/**
 * Returns text in which hidden characters are written out and marked.
 * @param {string} text
 * @param {string} [layout] the control characters to leave as they are
 */
export function visible(text, layout = "") {
  const out = document.createDocumentFragment();
  let done = 0;
  for (const { 0: found, index, groups } of text.matchAll(special)) {
    const marked = groups?.hidden && !layout.includes(found);
    if (!marked && !groups?.phrase) continue;
    out.append(text.slice(done, index), marked ? mark(found) : isolate(found));
    done = index + found.length;
  }
  out.append(text.slice(done));
  return out;
}

/** @param {string} character */
function mark(character) {
  const name = { "\n": "\\n", "\r": "\\r", "\t": "\\t" }[character] ?? `\\u{${character.codePointAt(0)?.toString(16)}}`;
  return Object.assign(document.createElement("mark"), { title: "A hidden character", textContent: name });
}

/**
 * Each word is isolated too, so that in a command, where words are operands, the style can keep their order.
 * @param {string} words
 */
function isolate(words) {
  const node = Object.assign(document.createElement("bdi"), { className: "phrase" });
  for (const part of words.split(/( )/)) {
    node.append(part === " " ? part : Object.assign(document.createElement("bdi"), { textContent: part }));
  }
  return node;
}
