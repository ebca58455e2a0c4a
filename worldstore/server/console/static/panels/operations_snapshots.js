// Snapshots, and the jobs that make and restore them.

import { get, post, request } from "../api.js";
import { confirmDialog, formDialog } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { download } from "../download.js";
import { paced } from "../pacing.js";
import { badge, button, emptyState, errorBox, field, iconButton, table, toast } from "../parts.js";
import { formatBytes, showTime } from "../values.js";

const POLL_MS = { jobs: 500, snapshots: 3000 };
const SHOWN_JOBS = 5;
const COLUMNS = ["Name", "Taken", { title: "Transaction", numeric: true }, { title: "Size", numeric: true }, ""];
const TONES = { queued: "", running: "accent", done: "good", failed: "danger" };
const KINDS = {
  snapshot: "Snapshot",
  restore: "Restore",
  restore_entity: "Restore of an entity",
  verify_snapshot: "Check of a snapshot",
  verify: "Check",
  compact: "Compaction",
  export: "Export",
};

/** Gives the two cards, and `watch(signal)`, which keeps them up to date. */
export function snapshotCards() {
  const create = button("Create snapshot", askToCreate, { kind: "small push", icon: "plus" });
  const list = h("div.snapshot-list");
  const jobList = h("div", { "aria-live": "polite" });
  const drawSnapshots = whenChanged(list, (snapshots) => {
    const hadFocus = list.contains(document.activeElement) && document.activeElement.ariaLabel;
    const none = emptyState("No snapshots", "A snapshot keeps the present state under a name, to restore later.");
    fill(list, snapshots.length ? table(COLUMNS, snapshots.toReversed().map(snapshotRow)) : none);
    if (hadFocus) ([...list.querySelectorAll("button")].find(({ ariaLabel }) => ariaLabel === hadFocus) ?? create).focus();
  });
  const drawJobs = whenChanged(jobList, (jobs) => {
    fill(jobList, jobs.length ? jobs.map(jobLine) : h("p.card-body.muted", "None since the server started."));
  });
  let hurry = () => {};

  // Apart, because the list of snapshots may wait for a restore, and its progress should not.
  function watch(signal) {
    const snapshots = paced(readSnapshots, { everyMs: POLL_MS.snapshots, onError: drawSnapshots, signal });
    const jobs = paced(readJobs, { everyMs: POLL_MS.jobs, onError: drawJobs, signal });
    hurry = () => [jobs.now(), snapshots.now()];

    async function readSnapshots() {
      drawSnapshots((await get("v1/snapshots", {}, { signal })).snapshots);
    }

    async function readJobs() {
      const all = (await get("v1/jobs", {}, { signal })).jobs;
      const active = ({ state }) => state === "queued" || state === "running";
      const changed = drawJobs(all.filter((job, at) => active(job) || at >= all.length - SHOWN_JOBS).reverse());
      if (changed && !all.some(active)) snapshots.now();
    }
  }

  function askToCreate() {
    const stamp = new Date().toISOString().slice(0, 19).replaceAll(":", "-");
    const name = h("input.mono", { required: true, autocomplete: "off", spellcheck: "false", value: `snapshot-${stamp}` });
    const help = h("p.muted", "Calls go on while it is written. A name has letters, digits, dots, dashes and underscores.");
    const submit = () => post("v1/snapshots", { name: name.value.trim() }).then(hurry);
    formDialog({ title: "Create a snapshot", body: [help, field("Name", name)], action: "Create", submit });
    name.select();
  }

  function askToRestore({ name, tx }) {
    confirmDialog({
      title: `Restore ${name}?`,
      text: `The whole world goes back to how it was at transaction ${tx}, for every player. Calls wait meanwhile.
        The present state is kept as a snapshot first, so restoring that one undoes this.`,
      action: "Restore",
      submit: () => post("v1/jobs", { kind: "restore", snapshot: name }).then(hurry),
    });
  }

  function askToDelete({ name }) {
    const submit = () => request(pathOf(name), { method: "DELETE" }).then(hurry);
    confirmDialog({ title: `Delete ${name}?`, text: "Its file is deleted, and that cannot be undone.", action: "Delete", submit });
  }

  function snapshotRow(snapshot) {
    const { name, created, tx, bytes, timed } = snapshot;
    const save = () => request(pathOf(name)).then((reply) => download(reply, `${name}.duckdb`)).catch((error) => toast(error.message));
    const restore = { kind: "small", "aria-label": `Restore ${name}`, disabled: tx === null };
    return [
      [h("span.value", name), " ", timed && badge("Timed")],
      created ? showTime(created) : badge("Damaged", "danger"),
      String(tx ?? ""),
      formatBytes(bytes),
      h(
        "div.snapshot-actions",
        button("Restore", () => askToRestore(snapshot), restore),
        iconButton("download", `Download ${name}`, save, "quiet small"),
        iconButton("trash", `Delete ${name}`, () => askToDelete(snapshot), "quiet small"),
      ),
    ];
  }

  const cards = [
    h("section.card", { "aria-label": "Snapshots" }, h("div.card-head", h("h2", "Snapshots"), create), list),
    h("section.card", { "aria-label": "Jobs" }, h("div.card-head", h("h2", "Jobs")), jobList),
  ];
  return { cards, watch };
}

function jobLine({ kind, state, stage, progress, result, error }) {
  const title = KINDS[kind] ?? kind;
  const text = state === "running" ? `${stage ?? ""} (${Math.round(progress * 100)}%)` : result && outcome(result);
  return h(
    "div.job",
    h("div.job-head", h("h3", title), h("span.muted", text), badge(state[0].toUpperCase() + state.slice(1), `push ${TONES[state]}`)),
    state === "running" && h("progress", { max: 1, value: progress, "aria-label": title }),
    error && errorBox(error),
  );
}

function outcome(result) {
  if (result.undo) return `Back at transaction ${result.source_tx}. To undo it, restore ${result.undo}.`;
  if (result.problems) return result.ok ? "No problems." : result.problems.join(" ");
  if ("bytes_freed" in result) return `${formatBytes(result.bytes_freed)} freed.`;
  return result.name ?? "";
}

function pathOf(name) {
  return `v1/snapshots/${encodeURIComponent(name)}`;
}

/** Draws a value, or an error in `place`, only if it is not the last one: that leaves the focus alone. Gives whether it drew. */
function whenChanged(place, draw) {
  let last;
  return (value) => {
    const failed = value instanceof Error;
    const summary = failed ? value.message : JSON.stringify(value);
    if (summary === last) return false;
    last = summary;
    if (failed) fill(place, h("div.card-body", errorBox(value)));
    else draw(value);
    return true;
  };
}
