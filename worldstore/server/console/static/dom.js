// Builds elements. A string is always a text node or an attribute's value, and is never parsed as markup.

/**
 * h("button.button.primary", { onclick: run, disabled: true, "aria-label": "Run" }, "Run", child, [more])
 *
 * `onNAME` adds a listener, `style` is an object of CSS properties, and `value` and `checked` are set as properties.
 * Anything else is an attribute. Attributes and children that are null, undefined or false are left out.
 */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const { value, checked, ...attributes } = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, given] of Object.entries(attributes)) set(element, name, given);
  if (classes.length) element.classList.add(...classes);
  fill(element, rest);
  if (value !== undefined) element.value = value; // After the children, which a select's value is one of.
  if (checked !== undefined) element.checked = checked;
  return element;
}

/** Replaces an element's children with any that `h` takes. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isGiven));
  return element;
}

/** Like `h`, for SVG. */
export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, given] of Object.entries(attributes)) set(element, name, given);
  return fill(element, children);
}

function set(element, name, given) {
  if (name.startsWith("aria-") && typeof given === "boolean") given = String(given);
  if (!isGiven(given)) return;
  if (name.startsWith("on")) element.addEventListener(name.slice(2), given);
  else if (name === "style") for (const entry of Object.entries(given)) element.style.setProperty(...entry);
  else element.setAttribute(name, given === true ? "" : given);
}

function isGiven(value) {
  return value !== null && value !== undefined && value !== false;
}
