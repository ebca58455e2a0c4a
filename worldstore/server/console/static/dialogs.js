// Modal dialogs. The browser keeps the focus inside one, closes it on Escape, and gives the focus back.

import { fill, h } from "./dom.js";
import { button, errorBox } from "./parts.js";

/**
 * Resolves to whether `submit` succeeded. While it runs the dialog waits, and what it throws is shown in the dialog.
 * Without an `action` the dialog only informs.
 */
export function formDialog({ title, body, action, danger = false, submit = () => {} }) {
  const problem = h("div", { hidden: true });
  const accept = action && button(action, null, { type: "submit", kind: danger ? "primary danger" : "primary" });
  const cancel = button(action ? "Cancel" : "Close", () => dialog.close(), { autofocus: danger });
  const foot = h("div.dialog-foot", problem, h("div.row", cancel, accept));
  const dialog = h("dialog", { "aria-label": title }, h("form", { onsubmit }, h("h2", title), body, foot));
  let running = null;

  function onsubmit(event) {
    event.preventDefault();
    running ??= attempt().finally(() => (running = null));
  }

  async function attempt() {
    try {
      await submit();
      dialog.close("done");
    } catch (error) {
      fill(problem, errorBox(error)).hidden = false;
    }
  }

  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "done");
    });
  });
}

/** Asks before something that is hard to undo. The focus starts on Cancel. */
export function confirmDialog({ title, text, action, submit }) {
  return formDialog({ title, body: h("p", text), action, danger: true, submit });
}
