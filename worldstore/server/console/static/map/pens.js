// Two ways to draw points. Each has use(color, opacity), dot(left, top) and finish().

const packedColors = new Map();
let layer = null;

/** For few points: smooth circles, outlined so that those that overlap can be told apart. */
export function circlePen(context, radius) {
  context.strokeStyle = getComputedStyle(document.body).backgroundColor;
  context.lineWidth = 1;
  return {
    use(color, opacity) {
      [context.fillStyle, context.globalAlpha] = [color, opacity];
    },
    dot(left, top) {
      context.beginPath();
      context.arc(left, top, radius, 0, 2 * Math.PI);
      context.fill();
      context.stroke();
    },
    finish() {
      context.globalAlpha = 1;
    },
  };
}

/** For many: pixels written straight into an image, which costs a fraction of a call to the canvas for each point. */
export function pixelPen(context, radius, { width, height }) {
  if (layer?.image.width !== width || layer.image.height !== height) {
    layer = { image: new ImageData(width, height), canvas: new OffscreenCanvas(width, height) };
  }
  const pixels = new Uint32Array(layer.image.data.buffer).fill(0);
  const reach = Math.floor(radius);
  const offsets = [];
  for (let down = -reach; down <= reach; down++) {
    for (let across = -reach; across <= reach; across++) {
      if (Math.hypot(across, down) <= reach + 0.45) offsets.push(down * width + across);
    }
  }
  let ink = 0;
  let faint = false;
  return {
    use(color, opacity) {
      [ink, faint] = [packed(color, opacity), opacity < 1];
    },
    dot(left, top) {
      if (left < reach || left >= width - reach) return; // It would wrap round to the other side.
      const middle = Math.floor(top) * width + Math.floor(left);
      for (let at = 0; at < offsets.length; at++) {
        if (!faint || !pixels[middle + offsets[at]]) pixels[middle + offsets[at]] = ink;
      }
    },
    finish() {
      layer.canvas.getContext("2d").putImageData(layer.image, 0, 0);
      context.imageSmoothingEnabled = devicePixelRatio !== 1;
      context.drawImage(layer.canvas, 0, 0);
    },
  };
}

/** A CSS colour as one pixel. */
function packed(color, opacity) {
  if (!packedColors.has(color)) {
    const context = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    context.fillStyle = color;
    context.fillRect(0, 0, 1, 1);
    packedColors.set(color, context.getImageData(0, 0, 1, 1).data);
  }
  const channels = packedColors.get(color);
  channels[3] = 255 * opacity;
  return new Uint32Array(channels.buffer)[0];
}
