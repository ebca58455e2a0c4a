// A text area with see-through text, over a coloured copy of it. Typing, undo and selection stay the browser's own.

import { fill, h } from "../dom.js";
import { blamedToken, tokensOf } from "./sql_text.js";

const MAX_COLOURED_CHARACTERS = 20000;

export function sqlEditor(text, onChange) {
  const copy = h("pre", { "aria-hidden": true });
  const area = h("textarea", { "aria-label": "Query", spellcheck: "false", autocapitalize: "off", value: text, oninput });

  function oninput() {
    paint();
    onChange(area.value);
  }

  function paint(blamed) {
    const tokens = area.value.length > MAX_COLOURED_CHARACTERS ? [{ text: area.value }] : tokensOf(area.value);
    const show = ({ kind, text, start }) => h(blamed && start === blamed.start ? "mark" : "span", { class: kind }, text);
    fill(copy, tokens.map(show), "\n"); // A last line that is empty has a height too.
  }

  paint();
  return {
    element: h("div.sql-editor", h("div.sql-layers", copy, area)),
    /** The selection if there is one, or else all of it, and where that starts. */
    statement() {
      const selected = area.value.slice(area.selectionStart, area.selectionEnd);
      return selected.trim() ? { text: selected, start: area.selectionStart } : { text: area.value, start: 0 };
    },
    /** Marks the place of an error in what `statement` gave, unless that has been edited since. Null clears the mark. */
    blame(error, { text, start }) {
      const token = error && area.value.startsWith(text, start) && blamedToken(text, error);
      paint(token && { start: start + token.start });
    },
    /** Puts text in place of the selection, or with `whole` of everything, as one step that undo takes back. */
    insert(words, whole = false) {
      area.focus();
      if (whole) area.select();
      document.execCommand("insertText", false, words);
    },
  };
}
