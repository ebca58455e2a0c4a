// The admin's dialogs, which call world.patch, world.spawn and world.despawn. Each resolves when it has closed.

import { call, get } from "../api.js";
import { confirmDialog, formDialog } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { field, toast } from "../parts.js";
import { session } from "../session.js";
import { fieldsEditor } from "../value_editor.js";

const tableNamed = (name) => session.schema.tables.find((table) => table.name === name);

/** A component's own fields, without the columns that the engine adds. */
export function fieldsOf(component) {
  const { columns = [], spatial } = tableNamed(component) ?? {};
  return columns.slice(1, spatial ? -1 : undefined);
}

/** Sends only the fields that were edited, so that what the game changes meanwhile stays. */
export function patchDialog(entity, component) {
  const editor = fieldsEditor(fieldsOf(component), entity.components[component]);
  async function submit() {
    const changes = editor.changes();
    if (Object.keys(changes).length) await patch(entity, component, changes, editor);
  }
  return formDialog({ title: `Edit ${component} of #${entity.entity_id}`, body: editor.element, action: "Save", submit });
}

export function addDialog(entity) {
  const lacking = session.schema.tables.filter(({ kind, name }) => kind === "component" && !Object.hasOwn(entity.components, name));
  const options = lacking.map(({ name }) => name).sort().map((name) => h("option", name));
  const choice = h("select", { required: true, onchange }, h("option", { value: "" }, "Choose…"), options);
  const fields = h("div");
  let editor;

  function onchange() {
    editor = fieldsEditor(fieldsOf(choice.value));
    fill(fields, editor.element);
  }

  const submit = () => patch(entity, choice.value, editor.read(), editor);
  return formDialog({ title: `Add a component to #${entity.entity_id}`, body: [field("Component", choice), fields], action: "Add", submit });
}

export function removeDialog(entity, component) {
  const text = `#${entity.entity_id} loses this component and its values.`;
  return confirmDialog({ title: `Remove ${component}?`, text, action: "Remove", submit: () => patch(entity, component, null) });
}

export function despawnDialog({ entity_id: entity }) {
  const text = "Its children go with it, and so does whatever is declared to cascade from it.";
  return confirmDialog({ title: `Despawn #${entity}?`, text, action: "Despawn", submit: () => call("world.despawn", { entity }) });
}

async function patch(entity, component, fields, editor) {
  try {
    await call("world.patch", { entity: entity.entity_id, patch: { [component]: fields } });
  } catch (error) {
    throw editor?.showError(error, `patch.${component}.`) ? new Error("Correct the marked field.") : error;
  }
}

/** `place` is the map's `{ table, x, z, space }`, if there is a map. Resolves to the first new id, or null. */
export async function spawnDialog(place) {
  const names = h("datalist", { id: "spawn-archetypes" }, session.schema.archetypes.map((name) => h("option", { value: name })));
  const archetype = h("input.mono", { list: names.id, placeholder: "None", autocomplete: "off", spellcheck: "false", oninput });
  const count = h("input", { type: "number", min: 1, value: 1, required: true });
  const details = h("div.stack");
  let form = spawnForm(null, place);
  let formReady = null;
  let spawned = null;

  function oninput() {
    const name = archetype.value.trim();
    const known = session.schema.archetypes.includes(name.split("#")[0]);
    // For a name that cannot be explained, the spawn itself gives the error.
    const explained = known ? get("v1/explain", { archetype: name }).catch(() => null) : Promise.resolve(null);
    formReady = explained.then((template) => {
      if (name !== archetype.value.trim() || (!template && !form.template)) return;
      form = spawnForm(template, form.place() ?? place);
      fill(details, form.elements);
    });
  }

  async function submit() {
    await formReady;
    const { result } = await call("world.spawn", { archetype: archetype.value.trim() || null, count: count.valueAsNumber, ...form.read() });
    toast(result.length === 1 ? `Spawned #${result[0]}.` : `Spawned ${result.length} entities.`);
    spawned = result[0];
  }

  fill(details, form.elements);
  const top = h("div.spawn-what", field("Archetype", archetype), field("Count", count), names);
  await formDialog({ title: "Spawn", body: [top, details], action: "Spawn", submit });
  return spawned;
}

/** Where it goes, if it has a place, and a folded editor for each component of the archetype. */
function spawnForm(template, place) {
  const components = Object.keys(template?.components ?? {});
  const spatial = template ? components.map(tableNamed).filter((table) => table.spatial) : [place?.table];
  const table = spatial.find((each) => each === place?.table) ?? spatial[0];
  const placing = table ? [...table.spatial, ...(table.space === null ? [] : [table.space])] : [];
  const starts = table && { [table.spatial[0]]: place?.x, [table.spatial.at(-1)]: place?.z, [table.space]: place?.space };
  const inputs = placing.map((name) => h("input", { type: "number", step: name === table.space ? 1 : "any", required: true, value: starts[name] ?? 0 }));
  const placed = () => Object.fromEntries(placing.map((name, at) => [name, inputs[at].valueAsNumber || 0]));
  const editors = components.flatMap((name) => {
    const fields = fieldsOf(name).filter((each) => name !== table?.name || !placing.includes(each.name));
    return fields.length ? [[name, fieldsEditor(fields, template.components[name])]] : [];
  });

  function read() {
    const patches = editors.map(([name, editor]) => [name, editor.changes()]).filter(([, changes]) => Object.keys(changes).length);
    const request = { patch: Object.fromEntries(patches) };
    if (!table) return request;
    // `at` cannot say which of several spatial components it is for.
    if (!template || spatial.length > 1) return { patch: { ...request.patch, [table.name]: { ...request.patch[table.name], ...placed() } } };
    return { ...request, at: table.spatial.map((axis) => placed()[axis]), space: placed()[table.space] };
  }

  return {
    template,
    read,
    place: () => table && { table, x: placed()[table.spatial[0]], z: placed()[table.spatial.at(-1)], space: placed()[table.space] },
    elements: [
      table && h("div.spawn-where", placing.map((name, at) => field(name, inputs[at]))),
      editors.map(([name, editor]) => h("details.spawn-component", h("summary", name), editor.element)),
    ],
  };
}
