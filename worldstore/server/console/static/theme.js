// Light or dark follows the system, until the user chooses.

const KEY = "worldstore.theme";
const system = matchMedia("(prefers-color-scheme: dark)");

/** Dispatches "change". Only what is drawn on a canvas needs to listen. */
export const theme = Object.assign(new EventTarget(), { dark: false });

export function toggleTheme() {
  if (theme.dark !== system.matches) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, theme.dark ? "light" : "dark");
  apply();
}

function apply() {
  const name = localStorage.getItem(KEY) ?? (system.matches ? "dark" : "light");
  document.documentElement.dataset.theme = name;
  theme.dark = name === "dark";
  theme.dispatchEvent(new Event("change"));
}

system.addEventListener("change", apply);
apply();
