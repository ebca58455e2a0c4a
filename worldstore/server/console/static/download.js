import { h } from "./dom.js";

const KEPT_MS = 60000;

/** Saves the body of a `Response` as a file. A plain link could not carry the token. */
export async function download(response, name) {
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEPT_MS);
}
