// An address is "#/panel?name=value".

export function href(panel, params = {}) {
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value != null)));
  return `#/${panel}${query && "?"}${query}`;
}

/** Opens an entity in the inspector. */
export function entityHref(id) {
  return href("map", { entity: id });
}

export function navigate(panel, params) {
  location.hash = href(panel, params);
}

export function currentRoute() {
  const [, panel = "", query = ""] = location.hash.match(/^#\/([^?]*)\??(.*)$/) ?? [];
  return { panel, params: Object.fromEntries(new URLSearchParams(query)) };
}
