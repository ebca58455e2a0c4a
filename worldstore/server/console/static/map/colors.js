import { session } from "../session.js";

const GOLDEN_ANGLE = 137.508;
const LIGHTNESSES = [0.64, 0.72, 0.57];
// Seven hues always leave a gap with room for an eighth.
const KEPT_APART = 8;
const APART_DEGREES = 25;

/** The hues of the first archetypes that were seen in the space on the map. */
let reserved = { place: null, hues: new Map() };

/** Neighbours in the schema's list get hues that are far apart. Each reads well on light and on dark. */
export function archetypeColor(archetype) {
  const at = session.schema.archetypes.indexOf(archetype);
  return at < 0 ? "#8a94a3" : `oklch(${LIGHTNESSES[at % 3]} 0.15 ${reserved.hues.get(archetype) ?? usualHue(at)})`;
}

/** Among hundreds of archetypes, some look alike. Of these, commonest first, one that would is moved to a free hue. */
export function keepColorsApart(place, archetypes) {
  if (place !== reserved.place) reserved = { place, hues: new Map() };
  const { hues } = reserved;
  const room = (hue) => Math.min(...[...hues.values()].map((other) => 180 - Math.abs(Math.abs(hue - other) - 180)));
  for (const archetype of archetypes) {
    if (hues.size === KEPT_APART) return;
    const at = session.schema.archetypes.indexOf(archetype);
    if (at < 0 || hues.has(archetype)) continue;
    const freest = () => [...Array(360).keys()].reduce((best, hue) => (room(hue) > room(best) ? hue : best));
    hues.set(archetype, room(usualHue(at)) >= APART_DEGREES ? usualHue(at) : freest());
  }
}

function usualHue(at) {
  return (250 + at * GOLDEN_ANGLE) % 360;
}

/** From the emptiest cell to the fullest, as red, green and blue. */
export const DENSITY_RAMPS = {
  light: [[205, 236, 226], [84, 187, 178], [34, 113, 168], [38, 38, 108]],
  dark: [[22, 50, 66], [22, 116, 124], [86, 196, 140], [246, 238, 140]],
};

export function rampColor(ramp, share) {
  const place = share * (ramp.length - 1);
  const low = Math.min(Math.floor(place), ramp.length - 2);
  return ramp[low].map((from, channel) => from + (ramp[low + 1][channel] - from) * (place - low));
}
