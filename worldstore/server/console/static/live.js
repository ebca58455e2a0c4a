// The one WebSocket to /v1/live. It reconnects by itself, and starts every subscription again when it has.

import { ApiError } from "./api.js";
import { getToken } from "./token.js";

const RETRY_MS = { first: 250, longest: 4000 };
const PROBE_MS = 5000;
const PROBES_UNANSWERED = 3;
const PROBE_ID = 0;

/**
 * Dispatches "state" when `state` changes, among "connecting", "open" and "lost", and "world" after each greeting and
 * reset, when the schema or the data may be new. `error` is why the server last closed the connection, if it said.
 */
class Live extends EventTarget {
  state = "connecting";
  error = null;
  #socket = null;
  #subscriptions = new Map();
  #nextId = PROBE_ID + 1;
  #retryMs = RETRY_MS.first;
  #timer = null;
  #silentProbes = 0;

  /**
   * `request` is `{ sql, params }`, `{ area }` or `{ events }`. The subscription lasts until `signal` aborts.
   *
   * onStart(tables, tx): all its rows. It comes again after a reconnection or a reset, and replaces what came before.
   * onChange(tables, update): one transaction's inserts, updates and deletes.
   * onEvents(events): for `{ events }`, those of one transaction that any of the page's subscriptions asked for.
   * onError(error): the server refused it.
   */
  subscribe(request, handlers, signal) {
    if (signal.aborted) return;
    const id = this.#nextId++;
    this.#subscriptions.set(id, { request, ...handlers });
    this.#send({ type: "subscribe", id, ...request });
    signal.addEventListener("abort", () => {
      this.#subscriptions.delete(id);
      this.#send({ type: "unsubscribe", id });
    });
  }

  /** Connects now, with the current token, in place of any connection that there is. */
  connect() {
    this.#drop();
    if (this.state === "open") this.#setState("connecting");
    const url = new URL("v1/live", document.baseURI);
    url.protocol = url.protocol.replace("http", "ws");
    const socket = (this.#socket = new WebSocket(url, "worldstore.v1.json"));
    socket.onopen = () => socket.send(JSON.stringify({ type: "hello", token: getToken() ?? undefined }));
    socket.onclose = () => this.#lose();
    socket.onmessage = ({ data }) => {
      this.#silentProbes = 0;
      for (const message of JSON.parse(data)) if (socket === this.#socket) this.#receive(message);
    };
    this.error = null;
    this.#silentProbes = 0;
    this.#timer = setInterval(() => this.#probe(), PROBE_MS);
  }

  #receive(message) {
    const subscription = this.#subscriptions.get(message.id);
    switch (message.type) {
      case "greeting":
        this.#retryMs = RETRY_MS.first;
        this.state = "open";
        this.#startAgain();
        return this.#setState("open");
      case "reset":
        return this.#startAgain();
      case "subscribed":
        return subscription?.onStart?.(message.tables, message.tx);
      case "error":
        return subscription?.onError?.(new ApiError(message.status, message.error));
      case "update":
        return this.#update(message);
      case "closed":
        this.error = new ApiError(message.status, message.error);
    }
  }

  #update(update) {
    for (const { id, tables } of update.changes ?? []) this.#subscriptions.get(id)?.onChange?.(tables, update);
    if (update.events) for (const each of [...this.#subscriptions.values()]) each.onEvents?.(update.events);
  }

  #startAgain() {
    for (const [id, { request }] of this.#subscriptions) this.#send({ type: "subscribe", id, ...request });
    this.dispatchEvent(new Event("world"));
  }

  // A page cannot see the server's pings, and a cut cable closes nothing. Any answer to this shows that it is there.
  #probe() {
    if (this.#silentProbes++ >= PROBES_UNANSWERED) this.#lose();
    else this.#send({ type: "unsubscribe", id: PROBE_ID });
  }

  #lose() {
    this.#drop();
    this.#timer = setTimeout(() => this.connect(), this.#retryMs * (0.75 + Math.random() / 2));
    this.#retryMs = Math.min(this.#retryMs * 2, RETRY_MS.longest);
    this.#setState("lost");
  }

  #drop() {
    clearTimeout(this.#timer);
    if (this.#socket === null) return;
    this.#socket.onopen = this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
    this.#socket = null;
  }

  #send(message) {
    if (this.state === "open" && this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  #setState(state) {
    this.state = state;
    this.dispatchEvent(new Event("state"));
  }
}

export const live = new Live();
