// Who is looking, and the schema that they may see.

import { ApiError, get } from "./api.js";
import { formDialog } from "./dialogs.js";
import { h } from "./dom.js";
import { live } from "./live.js";
import { button, emptyState, field } from "./parts.js";
import { getToken, setToken } from "./token.js";

const TOKEN = /^[ -~]+$/;

/** Dispatches "change" when the token or the schema is another. `schema` is null while the server shows nothing. */
class Session extends EventTarget {
  /** The reply of /v1/schema. */
  schema = null;
  admin = false;
  #seen;

  get signedIn() {
    return getToken() !== null;
  }

  async refresh() {
    const token = getToken();
    const schema = await get("v1/schema").catch((error) => {
      if (error.code === "missing_token") return null;
      throw error;
    });
    if (token === getToken()) this.#adopt(schema);
  }

  /** Throws, and changes nothing, if the server refuses the token. */
  async signIn(token) {
    if (!TOKEN.test(token)) throw new ApiError(401, { code: "invalid_token", message: "That is not a token." });
    const schema = await get("v1/schema", {}, { token });
    setToken(token);
    live.connect();
    this.#adopt(schema);
  }

  signOut() {
    setToken(null);
    live.connect();
    this.#adopt(null); // What the token showed goes at once, even if the server is away.
  }

  #adopt(schema) {
    const seen = JSON.stringify([getToken(), schema]);
    if (seen === this.#seen) return;
    this.#seen = seen;
    this.schema = schema;
    // Every world has private reducers, the built-in ones, and only the admin is told of them.
    this.admin = schema?.reducers.some((reducer) => !reducer.public && !reducer.allow) ?? false;
    this.dispatchEvent(new Event("change"));
  }
}

export const session = new Session();

export function askToSignIn() {
  const input = h("input", { type: "password", required: true, autocomplete: "off" });
  const help = "Open the link that worldstore serve prints, or paste the token from admin.token in the data folder.";
  return formDialog({
    title: "Sign in",
    body: [h("p.muted", help), field("Token", input)],
    action: "Sign in",
    submit: () => session.signIn(input.value.trim()),
  });
}

/** Stands in for what only the admin may see. */
export function adminOnly(text) {
  return emptyState("For the admin", text, button("Sign in", askToSignIn, { kind: "primary" }));
}
