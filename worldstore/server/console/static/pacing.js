// Repeats a read at a pace that the server can spare.

import { ApiError } from "./api.js";
import { live } from "./live.js";

const REST_PER_WORK = 4;

/**
 * Runs `read` now and then every `everyMs`, one at a time, until `signal` aborts. After each run it rests four times as
 * long as the run took, and it pauses while the tab is hidden or the server is away. `onError` gets what `read` throws.
 *
 * soon(): the next run comes as soon as the rest is over. now(): it does not wait for that, since the user is waiting.
 */
export function paced(read, { everyMs, onError, signal }) {
  let timer = null;
  let running = false;
  let restedAt = 0;
  let dueAt = 0;

  async function run() {
    if (signal.aborted || document.hidden || live.state === "lost") return;
    const start = performance.now();
    [running, dueAt, restedAt] = [true, start + everyMs, Infinity];
    try {
      await read();
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof ApiError)) console.error(error);
      if (error.code !== "unreachable") onError(error); // The notice at the top tells of a lost server.
    }
    const end = performance.now();
    [running, restedAt] = [false, Math.min(restedAt, end + (end - start) * REST_PER_WORK)];
    plan();
  }

  function plan() {
    clearTimeout(timer);
    if (!running) timer = setTimeout(run, Math.max(dueAt, restedAt) - performance.now());
  }

  function soon() {
    dueAt = 0;
    plan();
  }

  function now() {
    restedAt = 0;
    soon();
  }

  document.addEventListener("visibilitychange", soon, { signal });
  live.addEventListener("world", now, { signal });
  plan();
  return { soon, now };
}
