// Form controls for values of any type, made from the `shape` that /v1/schema gives.
//
// Inside, an editor is { element, read(problems), parts() }. `read` gives the JSON form, and adds each slot that is wrong
// to `problems`. `parts` lists the slots directly within, each with its step in the path of a server's error.

import { quoteName, sql } from "./api.js";
import { fill, h } from "./dom.js";
import { loadStylesheet } from "./panels.js";
import { button, iconButton } from "./parts.js";
import { session } from "./session.js";
import { Mistyped, textForm } from "./value_text.js";

const MAX_SUGGESTIONS = 2000;
let lastId = 0;

await loadStylesheet("value_editor.css");

/**
 * A form's worth of `fields` from /v1/schema: a reducer's parameters, or a table's columns. Each starts at its entry in
 * `values`, or else at its default. `choices` may give a list of suggestions for a field of text, by its name.
 *
 * read(): every field's value. If any is wrong, it says so there, focuses the first, and throws.
 * changes(): the same, for just the fields that the user has made differ from their start.
 * showError(error, prefix): puts an `ApiError` at the field whose path follows `prefix` in its message, as in
 *   "patch.health." or "heal: the argument ". Gives whether there was one.
 */
export function fieldsEditor(fields, values = {}, choices = {}) {
  const editor = recordEditor(fields, values, "", choices);
  const slots = editor.parts().map(([step, each]) => [step.slice(1), each]);

  function readAll(wanted) {
    const problems = [];
    for (const [, each] of slots) each.clear();
    const entries = wanted.map(([name, each]) => [name, each.read(problems), each.start]);
    problems[0]?.focus();
    if (problems.length) throw new Error(`Correct the marked ${problems.length > 1 ? "fields" : "field"}.`);
    return entries;
  }

  return {
    element: editor.element,
    read: () => Object.fromEntries(readAll(slots)),
    changes() {
      const entries = readAll(slots.filter(([, each]) => each.touched));
      return Object.fromEntries(entries.filter(([, value, start]) => JSON.stringify(value) !== JSON.stringify(start)));
    },
    showError({ message, hint }, prefix) {
      const [found, rest] = message.startsWith(prefix) ? locate(editor, `.${message.slice(prefix.length)}`) : [editor];
      if (found === editor) return false;
      const problem = rest.replace(/^: (.)/, (_, first) => first.toUpperCase());
      found.fail([problem, hint].filter(Boolean).join(" "));
      found.focus();
      return true;
    },
  };
}

function locate(editor, path) {
  const leads = ([step]) => path.startsWith(step) && /^([.[]|: )/.test(path.slice(step.length));
  const [step, inner] = editor.parts().filter(leads).sort(([a], [b]) => b.length - a.length)[0] ?? [];
  return inner ? locate(inner, path.slice(step.length)) : [editor, path];
}

/** An editor, with a place for what is wrong with its value. `label` names its control for a screen reader. */
function slot(shape, start, label, choices) {
  const editor = editorFor(shape, start, label, choices);
  const problem = h("p.editor-problem", { id: `editor-${++lastId}`, role: "alert", hidden: true });
  const control = () => editor.element.querySelector("input, textarea, select, button") ?? editor.element;
  const self = {
    element: h("div.editor-slot", { oninput }, editor.element, problem),
    start,
    touched: false,
    parts: () => editor.parts?.() ?? [],
    focus: () => control().focus(),
    fail(text) {
      fill(problem, text).hidden = false;
      control().ariaInvalid = "true";
      control().setAttribute("aria-describedby", problem.id);
    },
    clear() {
      unmark();
      for (const [, inner] of self.parts()) inner.clear();
    },
    read(problems) {
      try {
        return editor.read(problems);
      } catch (error) {
        if (!(error instanceof Mistyped)) throw error;
        self.fail(error.message);
        problems.push(self);
      }
    },
  };

  function unmark() {
    if (problem.hidden) return;
    problem.hidden = true;
    control().ariaInvalid = null;
    control().removeAttribute("aria-describedby");
  }

  function oninput() {
    self.touched = true;
    unmark();
  }

  return self;
}

function editorFor(shape, start, label, choices) {
  const [kind, detail] = typeof shape === "string" ? [shape] : Object.entries(shape)[0];
  switch (kind) {
    case "bool":
      return flagEditor(start, label);
    case "str":
      return choices ? keyEditor(() => choices, start, label) : stringEditor(start, label);
    case "enum":
      return enumEditor(detail, start, label);
    case "ref":
      return keyEditor(() => keysOf(detail), start, label, `Key of ${detail}`);
    case "optional":
      return optionalEditor(detail, start, label, choices);
    case "list":
      return listEditor(detail, start, label);
    case "tuple":
      return tupleEditor(detail, start, label);
    case "map":
      return mapEditor(detail, start, label);
    case "record":
      return recordEditor(fieldsOf(detail), start, `${label} `);
    case "union":
      return unionEditor(detail, start, label);
    default:
      return plainEditor(kind, start, label);
  }
}

function textInput(label, attributes) {
  return h("input.mono", { "aria-label": label, autocomplete: "off", spellcheck: "false", ...attributes });
}

function plainEditor(name, start, label) {
  const { example, parse } = textForm(name);
  const input = textInput(label, { placeholder: example, value: name === "any" ? JSON.stringify(start) : start });
  const setNow = () => {
    input.value = new Date().toISOString();
    announce(input);
  };
  const now = name === "datetime" && button("Now", setNow, { "aria-label": `Set ${label} to now` });
  return { element: h("div.editor-line", input, now), input, read: () => parse(input.value.trim()) };
}

function flagEditor(start, label) {
  const input = h("input", { type: "checkbox", "aria-label": label, checked: start === true });
  return { element: h("div.editor-line", input), read: () => input.checked };
}

function stringEditor(start, label) {
  const area = h("textarea.mono", { "aria-label": label, rows: 1, spellcheck: "false", value: start ?? "", onkeydown });
  const shown = area.value;

  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    area.form?.requestSubmit();
  }

  // A text area drops carriage returns, so text that was left alone goes back as it came.
  return { element: h("div.editor-line", area), read: () => (area.value === shown ? (start ?? "") : area.value) };
}

function enumEditor(names, start, label) {
  const options = ["", ...names].map((name) => h("option", { value: name }, name || "Choose…"));
  const input = h("select", { "aria-label": label, value: start ?? "" }, options);
  return { element: h("div.editor-line", input), input, read: () => given(input.value, "Choose one.") };
}

function keyEditor(findKeys, start, label, placeholder) {
  const list = h("datalist", { id: `editor-${++lastId}` });
  const input = textInput(label, { list: list.id, placeholder, value: start, onfocus });

  async function onfocus() {
    if (!list.hasChildNodes()) fill(list, (await findKeys()).slice(0, MAX_SUGGESTIONS).map((key) => h("option", { value: key })));
  }

  return { element: h("div.editor-line", input, list), input, read: () => given(input.value, "Enter a key.") };
}

/** None if the table is private, or the server is away: the key can still be typed. */
async function keysOf(name) {
  const table = session.schema.tables.find((each) => each.name === name);
  if (!table) return [];
  const statement = `select ${quoteName(table.primary_key[0])} from ${quoteName(name)} order by 1 limit ${MAX_SUGGESTIONS}`;
  return sql(statement).then(({ rows }) => rows.flat(), () => []);
}

function given(text, problem) {
  if (text === "") throw new Mistyped(problem);
  return text;
}

/** Where an empty field is no value of the type, it stands for null. Other types get a switch. */
function optionalEditor(shape, start, label, choices) {
  const inner = editorFor(shape, start ?? undefined, label, choices);
  const { input } = inner;
  if (input && shape !== "bytes") {
    if (input.options) input.options[0].text = "null";
    else input.placeholder = "null";
    return { ...inner, read: (problems) => (input.value.trim() === "" ? null : inner.read(problems)) };
  }
  const update = () => (inner.element.hidden = none.checked);
  const none = h("input", { type: "checkbox", "aria-label": `${label} is null`, checked: start == null, onchange: update });
  update();
  return {
    element: h("div.editor-group", h("label.check.editor-null", none, "null"), inner.element),
    read: (problems) => (none.checked ? null : inner.read(problems)),
    parts: inner.parts,
  };
}

/** Rows that the user adds and removes. `makeRow(start, label)` gives an object whose `cells` are the row's elements. */
function growingRows(starts, label, makeRow) {
  const rows = [];
  const add = button("Add", addBlank, { kind: "small", icon: "plus", "aria-label": `Add to ${label}` });
  const element = h("div.editor-group", add);
  let made = 0;

  function append(start) {
    const name = `${label} ${++made}`;
    const row = makeRow(start, name);
    const line = h("div.editor-row", row.cells, iconButton("close", `Remove ${name}`, remove));
    rows.push(row);
    add.before(line);
    return line;

    function remove() {
      rows.splice(rows.indexOf(row), 1);
      line.remove();
      add.focus();
      announce(element);
    }
  }

  function addBlank() {
    append().querySelector("input, textarea, select, button").focus();
    announce(element);
  }

  for (const start of starts) append(start);
  return { element, rows };
}

function listEditor(shape, start, label) {
  const { element, rows } = growingRows(start ?? [], label, (value, name) => {
    const item = slot(shape, value, name);
    return { cells: item.element, item };
  });
  return {
    element,
    read: (problems) => rows.map(({ item }) => item.read(problems)),
    parts: () => rows.map(({ item }, at) => [`[${at}]`, item]),
  };
}

function mapEditor(shape, start, label) {
  const { element, rows } = growingRows(Object.entries(start ?? {}), label, (entry, name) => {
    const key = slot("str", entry?.[0], `${name} key`);
    const item = slot(shape, entry?.[1], `${name} value`);
    key.element.classList.add("editor-key");
    key.element.querySelector("textarea").placeholder = "Key";
    return { cells: [key.element, item.element], key, item };
  });

  function read(problems) {
    const entries = new Map();
    for (const { key, item } of rows) {
      key.clear();
      if (entries.has(key.read())) {
        key.fail("This key is there already.");
        problems.push(key);
      }
      entries.set(key.read(), item.read(problems));
    }
    return Object.fromEntries(entries);
  }

  return { element, read, parts: () => rows.map(({ key, item }) => [`.${key.read()}`, item]) };
}

function tupleEditor(shapes, start, label) {
  const items = shapes.map((shape, at) => slot(shape, start?.[at], `${label} ${at + 1}`));
  const flat = shapes.length <= 4 && shapes.every((shape) => typeof shape === "string");
  return {
    element: h(flat ? "div.editor-row" : "div.editor-group", items.map((item) => item.element)),
    read: (problems) => items.map((item) => item.read(problems)),
    parts: () => items.map((item, at) => [`[${at}]`, item]),
  };
}

function fieldsOf(record) {
  return record.map(([name, shape, start]) => ({ name, shape, default: start, type: typeof shape === "string" && shape }));
}

function recordEditor(fields, start, prefix, choices) {
  const own = (object, name) => (object && Object.hasOwn(object, name) ? object[name] : undefined);
  const slots = fields.map(({ name, shape, default: usual }) => {
    const value = own(start, name);
    return slot(shape, value === undefined ? usual : value, prefix + name, own(choices, name));
  });
  const lines = fields.map(({ name, type }, at) => [
    h("div.editor-name", { onclick: slots[at].focus }, h("span.field-name", name), type && h("span.editor-type", type)),
    slots[at].element,
  ]);
  return {
    element: h("div.editor-record", h("div.editor-fields", lines)),
    read: (problems) => Object.fromEntries(fields.map(({ name }, at) => [name, slots[at].read(problems)])),
    parts: () => fields.map(({ name }, at) => [`.${name}`, slots[at]]),
  };
}

function unionEditor(cases, start, label) {
  const [[first, value] = [cases[0][0]]] = Object.entries(start ?? {});
  const slots = new Map(cases.map(([name, shape]) => [name, slot(shape, name === first ? value : undefined, label)]));
  const select = h("select", { "aria-label": label, value: first, onchange }, cases.map(([name]) => h("option", name)));
  const body = h("div");

  function onchange() {
    const chosen = slots.get(select.value);
    fill(body, chosen.element).hidden = chosen.parts().length === 0;
  }

  onchange();
  return {
    element: h("div.editor-group", h("div.editor-line", select), body),
    read: (problems) => ({ [select.value]: slots.get(select.value).read(problems) }),
    parts: () => [[`.${select.value}`, slots.get(select.value)]],
  };
}

/** Tells the slots around an element of a change that no key made. */
function announce(element) {
  element.dispatchEvent(new Event("input", { bubbles: true }));
}
