// Rates and quantiles, from samples of /metrics. A sample is `{ ms, values }`, with a value for each line's name.

export function parseSample(text, ms) {
  // The lines of single reducers come and go with the code and the token, which would look like a restart.
  const lines = text.matchAll(/^(?!worldstore_reducer_)(?:worldstore_)?([a-z]\S*) (\S+)$/gm);
  return { ms, values: new Map([...lines].map(([, name, value]) => [name, Number(value)])) };
}

/** Counters start from nothing when the server does, so nothing follows from two samples of different processes. */
export function isRestart(before, after) {
  const started = (sample) => sample.values.get("process_start_time_seconds");
  const fell = ([name, value]) => /_(total|count)\b/.test(name) && (after.values.get(name) ?? 0) < value;
  return started(before) !== started(after) || [...before.values].some(fell);
}

/** The growth per second of all the lines whose names match. */
export function rate(before, after, pattern) {
  const total = ({ values }) => [...values].reduce((sum, [name, value]) => sum + (pattern.test(name) ? value : 0), 0);
  return (Math.max(0, total(after) - total(before)) * 1000) / (after.ms - before.ms);
}

/** Of what a histogram gained between two samples, interpolated within a bucket. Null if it gained nothing. */
export function quantile(before, after, histogram, share) {
  const prefix = `${histogram}_bucket{le="`;
  const buckets = [...after.values]
    .filter(([name]) => name.startsWith(prefix))
    .map(([name, count]) => ({ bound: parseFloat(name.slice(prefix.length)), count: count - before.values.get(name) }));
  const rank = buckets.at(-1).count * share;
  if (rank === 0) return null;
  const at = buckets.findIndex(({ count }) => count >= rank);
  const [low, high] = [buckets[at - 1] ?? { bound: 0, count: 0 }, buckets[at]];
  if (Number.isNaN(high.bound)) return low.bound; // The bucket +Inf.
  return low.bound + ((high.bound - low.bound) * (rank - low.count)) / (high.count - low.count);
}
