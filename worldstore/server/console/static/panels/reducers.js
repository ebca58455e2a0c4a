// The reducers that the caller may call, and a form for each, made from its parameters.

import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { badge, button, emptyState, errorBox } from "../parts.js";
import { href, navigate } from "../routes.js";
import { askToSignIn, session } from "../session.js";
import { getToken } from "../token.js";
import { fieldsEditor } from "../value_editor.js";
import { entityLink, showTime, showValue, valueText } from "../values.js";

const KEPT_CALLS = 20;
const GROUPS = ["Public", "Admin only", "Built in"];
// What was typed and what came back outlive a reload of the world, but not a change of who is signed in.
let kept = { forms: new Map() };

export function mount(root) {
  const reducers = session.schema.reducers.toSorted((a, b) => a.name.localeCompare(b.name));
  const search = h("input", { type: "search", placeholder: "Find a reducer", "aria-label": "Find a reducer", oninput: drawList, onkeydown });
  const list = h("nav.reducer-list", { "aria-label": "Reducers" });
  const detail = h("div.stack.reducer-detail");
  let chosen;
  if (kept.token !== getToken()) kept = { token: getToken(), forms: new Map() };

  function matching() {
    const found = reducers.filter(({ name }) => name.toLowerCase().includes(search.value.trim().toLowerCase()));
    return GROUPS.map((group) => found.filter((reducer) => groupOf(reducer) === group));
  }

  function onkeydown({ key }) {
    const [first] = matching().flat();
    if (key === "Enter" && first) navigate("reducers", { name: first.name });
  }

  function drawList() {
    const link = ({ name }) => h("a.truncate", { href: href("reducers", { name }), "aria-current": name === chosen }, name);
    const groups = matching().map((members, at) => members.length > 0 && [h("h3", GROUPS[at]), members.map(link)]);
    fill(list, groups.some(Boolean) ? groups : h("p.muted", "No reducer has that in its name."));
  }

  function show({ name }) {
    const reducer = reducers.find((each) => each.name === name);
    const fromList = side.contains(document.activeElement);
    chosen = name;
    for (const link of list.querySelectorAll("a")) link.ariaCurrent = link.textContent === name;
    if (!reducer) {
      const title = name ? `There is no reducer ${name} that you may call` : "Choose a reducer";
      return fill(detail, h("div.card.reducer-none", emptyState(title, "Each has a form made from its parameters.")));
    }
    const key = JSON.stringify(reducer);
    if (!kept.forms.has(key)) kept.forms.set(key, reducerForm(reducer));
    fill(detail, kept.forms.get(key));
    if (fromList) detail.querySelector("input, textarea, select, button").focus();
    else list.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }

  const side = h("div.card.reducer-side", h("div.card-head", search), list);
  const scope = session.admin ? "Each call is one transaction, made as the admin." : "The public ones. The admin sees all.";
  drawList();
  fill(root, h("div.page", h("div.page-head", h("h1", "Reducers"), h("span.muted", scope)), h("div.reducer-layout", side, detail)));
  return { show };
}

function groupOf(reducer) {
  return GROUPS[reducer.public ? 0 : reducer.name.startsWith("world.") ? 2 : 1];
}

function reducerForm(reducer) {
  const { name, description, parameters } = reducer;
  const editor = fieldsEditor(parameters, {}, { archetype: session.schema.archetypes });
  const calls = h("ol", { "aria-live": "polite" });
  const history = h("section.card.reducer-calls", { "aria-label": "Calls", hidden: true }, h("div.card-head", h("h2", "Calls")), calls);
  const action = session.signedIn
    ? button("Call", null, { type: "submit", kind: "primary", icon: "play" })
    : [button("Sign in", askToSignIn, { kind: "primary" }), h("span.muted", "A call needs a token: the admin's, or a player's.")];
  const form = h(
    "form.card",
    { "aria-label": name, onsubmit },
    h("div.card-head", h("h2.reducer-name", name), badge(groupOf(reducer), reducer.public ? "accent" : "")),
    h(
      "div.card-body.stack",
      description && h("p.reducer-description", prose(description)),
      parameters.length ? editor.element : h("p.muted", "It takes no arguments."),
    ),
    h("div.row.reducer-foot", action),
  );

  async function onsubmit(event) {
    event.preventDefault();
    if (form.ariaBusy === "true" || !session.signedIn) return;
    let args;
    try {
      args = editor.read();
    } catch {
      return; // It has said why, at the fields.
    }
    form.ariaBusy = true;
    try {
      const { tx, result } = await call(name, args);
      record(args, badge(`Transaction ${tx}`, "good"), result !== null && showResult(result, reducer.result_schema));
    } catch (error) {
      record(args, error.status ? badge("Failed", "danger") : badge("No reply", "warning"), errorBox(error));
      editor.showError(error, `${name}: the argument `);
    }
    form.ariaBusy = false;
  }

  function record(args, outcome, body) {
    const given = Object.entries(args).map((entry) => `${entry[0]}: ${JSON.stringify(entry[1])}`).join(", ");
    const head = h("div.reducer-call", outcome, h("span.mono.muted.truncate", given), showTime(new Date().toISOString()));
    calls.prepend(h("li", head, body));
    calls.children[KEPT_CALLS]?.remove();
    history.hidden = false;
    calls.firstChild.scrollIntoView({ block: "nearest" });
  }

  return [form, history];
}

/** A docstring's lines are joined into paragraphs, and what is in backticks is code. */
function prose(text) {
  const joined = text.replace(/(?<!\n)\n(?!\n)/g, " ");
  return joined.split(/`([^`]*)`/).map((part, at) => (at % 2 ? h("code", part) : part));
}

function showResult(result, schema) {
  const isEntity = (each) => each?.title === "entity" || each?.anyOf?.[0].title === "entity";
  if (isEntity(schema)) return entityLink(result);
  if (isEntity(schema.items)) return showValue(result, "list[entity]");
  const text = typeof result === "object" && valueText(result).length > 80 && JSON.stringify(result, null, 2);
  return showValue(text || result);
}
