// The token lasts as long as the tab. It is never in a cookie, so no other site can make a request with it.

const KEY = "worldstore.token";
const LINK = "#token=";

export function getToken() {
  return sessionStorage.getItem(KEY);
}

export function setToken(token) {
  if (token === null) sessionStorage.removeItem(KEY);
  else sessionStorage.setItem(KEY, token);
}

/** Gives the token of a sign-in link, if the address is one, and takes it out of the address bar. */
export function takeLinkedToken() {
  if (!location.hash.startsWith(LINK)) return null;
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  history.replaceState(null, "", location.pathname + location.search);
  return token;
}
