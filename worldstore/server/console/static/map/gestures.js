// Turns pointers, the wheel and keys on the canvas into moves of the camera.

const DRAG_PIXELS = 4;
const KEY_PIXELS = 80;
const ZOOM_STEP = 1.6;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOM_KEYS = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP };

/** `on` has moved(), fit(), chooseCenter(), and chose(), hovered() and menu(), which get a place on the screen. */
export function watchGestures(canvas, camera, on) {
  const pointers = new Map();
  let travelled = 0;

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    travelled = pointers.size > 1 ? Infinity : 0;
  });

  canvas.addEventListener("pointermove", ({ pointerId, offsetX, offsetY }) => {
    if (!pointers.has(pointerId)) return on.hovered([offsetX, offsetY]);
    const before = grip(pointers);
    pointers.set(pointerId, [offsetX, offsetY]);
    const after = grip(pointers);
    travelled += Math.hypot(after.left - before.left, after.top - before.top);
    camera.pan(before.left - after.left, before.top - after.top);
    if (before.spread && after.spread) camera.zoom(after.spread / before.spread, after.left, after.top);
    on.moved();
  });

  canvas.addEventListener("pointerup", ({ pointerId, offsetX, offsetY }) => {
    if (pointers.delete(pointerId) && travelled < DRAG_PIXELS) on.chose([offsetX, offsetY]);
  });
  canvas.addEventListener("pointercancel", ({ pointerId }) => pointers.delete(pointerId));
  canvas.addEventListener("pointerleave", () => on.hovered(null));

  canvas.addEventListener("contextmenu", (event) => {
    if (on.menu([event.offsetX, event.offsetY])) event.preventDefault();
  });

  const onWheel = (event) => {
    event.preventDefault();
    // A pinch on a trackpad comes as small steps of the wheel with Ctrl.
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
    camera.zoom(2 ** (-Math.max(-400, Math.min(400, pixels)) / 300), event.offsetX, event.offsetY);
    on.moved();
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });

  canvas.addEventListener("keydown", (event) => {
    const { key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (key in ARROWS) camera.pan(...ARROWS[key].map((way) => way * KEY_PIXELS * (event.shiftKey ? 1 / 8 : 1)));
    else if (key in ZOOM_KEYS) camera.zoom(ZOOM_KEYS[key]);
    else if (key === "0") return on.fit();
    else if (key === "Enter") on.chooseCenter();
    else return;
    event.preventDefault();
    on.moved();
  });
}

/** The middle of one or two pointers, and the distance between them. */
function grip(pointers) {
  const [one, other = one] = pointers.values();
  return { left: (one[0] + other[0]) / 2, top: (one[1] + other[1]) / 2, spread: Math.hypot(one[0] - other[0], one[1] - other[1]) };
}
