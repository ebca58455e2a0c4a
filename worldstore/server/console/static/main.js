// Starts the console, and keeps the frame around the panels up to date.

import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { live } from "./live.js";
import { PANELS, showPanel, unmountPanels } from "./panels.js";
import { badge, button, emptyState, iconButton, toast } from "./parts.js";
import { currentRoute, href } from "./routes.js";
import { askToSignIn, session } from "./session.js";
import { handleShortcut, showShortcuts } from "./shortcuts.js";
import { toggleTheme } from "./theme.js";
import { takeLinkedToken } from "./token.js";

const RETRY_MS = 2000;

const byId = (id) => document.getElementById(id);
const links = PANELS.map(({ name, title }) => h("a", { href: href(name) }, icon(name), title));
const connection = h("span.connection", { role: "status" });
const account = h("div.row");

function showRoute() {
  const route = currentRoute();
  const panel = PANELS.find(({ name }) => name === route.panel) ?? PANELS[0];
  links.forEach((link, at) => (link.ariaCurrent = PANELS[at] === panel ? "page" : null));
  document.title = `${panel.title} · ${session.schema?.name ?? "worldstore"}`;
  if (session.schema) showPanel(panel, route.params);
}

function showSession() {
  const { schema, admin, signedIn } = session;
  byId("world-name").textContent = schema?.name ?? "worldstore";
  fill(
    account,
    admin ? badge("Admin", "accent") : badge(signedIn ? "Player" : "Public"),
    signedIn
      ? button("Sign out", signOut, { kind: "quiet small push" })
      : button("Sign in", askToSignIn, { kind: "quiet small push" }),
  );
  const signIn = button("Sign in", askToSignIn, { kind: "primary" });
  unmountPanels(!schema && emptyState("Signed out", "Sign in to see this world.", signIn));
  showRoute();
}

function showConnection() {
  if (live.error?.code === "invalid_token" && session.signedIn) {
    toast("The server no longer accepts your token, so you are signed out.");
    return signOut();
  }
  const needsToken = live.error?.code === "missing_token";
  const lost = live.state === "lost" && !needsToken;
  connection.textContent = needsToken ? "Signed out" : { connecting: "Connecting", open: "Live", lost: "Offline" }[live.state];
  connection.classList.toggle("open", live.state === "open");
  if (lost && byId("lost").hidden) {
    const text = ["Lost the server, and trying to reconnect. What you see may be out of date.", live.error?.message];
    fill(byId("lost"), h("span", text.join(" ")), button("Try now", () => live.connect(), { kind: "small push" }));
  }
  byId("lost").hidden = !lost;
}

function signOut() {
  session.signOut();
  refreshSession();
}

// The live connection tells of a server that is away or refuses the token, and asks again when it is back.
function refreshSession() {
  session.refresh().catch(() => live.state === "open" && setTimeout(refreshSession, RETRY_MS));
}

/** Gives whether the address was a sign-in link that worked. */
async function followLink() {
  const token = takeLinkedToken();
  if (token === null) return false;
  try {
    await session.signIn(token);
    return true;
  } catch (error) {
    toast(`The link did not sign you in. ${error.message}`);
    return false;
  }
}

fill(byId("navigation"), links);
const themeButton = iconButton("theme", "Switch between light and dark", toggleTheme, "quiet small push");
const keysButton = iconButton("keyboard", "Keyboard shortcuts", showShortcuts, "quiet small");
fill(byId("account"), h("div.row", connection, themeButton, keysButton), account);

session.addEventListener("change", showSession);
live.addEventListener("state", showConnection);
live.addEventListener("world", refreshSession);
addEventListener("keydown", handleShortcut);
addEventListener("hashchange", () => followLink().then(showRoute));

showConnection();
if (!(await followLink())) {
  live.connect();
  refreshSession();
}
