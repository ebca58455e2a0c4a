// From what is typed for a plain type to its JSON form. The server has the last word: this catches slips at once.

const INTEGER = /^([iu])(\d+)$/;
const DECIMAL = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const NON_FINITE = /^(nan|-?inf(inity)?)$/i;

/** The text is not a value of the type. */
export class Mistyped extends Error {}

const FORMS = {
  entity: { example: "Entity id", parse: (text) => parseInteger(text.replace(/^#/, ""), "u64") },
  f32: { example: "0.0", parse: parseDecimal },
  f64: { example: "0.0", parse: parseDecimal },
  bytes: pattern(/^([a-z\d+/]{4})*([a-z\d+/]{2}==|[a-z\d+/]{3}=)?$/i, "Base64", "Enter base64, such as AP8=."),
  datetime: pattern(
    /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d(:?\d\d)?)$/,
    "2030-01-31T12:00:00Z",
    "Enter a time with its zone, such as 2030-01-31T12:00:00Z.",
  ),
  timedelta: pattern(/^[-+]?P[\dT][\d.DTHMS]+$/i, "PT1H30M", "Enter an ISO 8601 duration, such as PT90S or P2DT3H."),
  identity: pattern(/^[\da-f]{64}$/i, "64 hex digits", "Enter an identity: 64 hex digits."),
  any: { example: "JSON", parse: parseJson },
};

/** Gives `{ example, parse(text) }` for the name of a type. `parse` throws `Mistyped`. */
export function textForm(name) {
  return INTEGER.test(name) ? { example: "0", parse: (text) => parseInteger(text, name) } : FORMS[name];
}

function pattern(expression, example, problem) {
  return { example, parse: (text) => (expression.test(text) ? text : refuse(problem)) };
}

function parseInteger(text, name) {
  if (!/^[-+]?\d+$/.test(text)) refuse("Enter a whole number.");
  const [, sign, bits] = name.match(INTEGER);
  const low = sign === "u" ? 0n : -(1n << (BigInt(bits) - 1n));
  const high = low + (1n << BigInt(bits)) - 1n;
  const value = BigInt(text);
  if (value < low || value > high) refuse(`Enter a number from ${low} to ${high}.`);
  return name !== "u64" && Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
}

function parseDecimal(text) {
  if (NON_FINITE.test(text)) return text;
  if (!DECIMAL.test(text)) refuse("Enter a number.");
  return Number.isFinite(Number(text)) ? Number(text) : refuse("The number is too large.");
}

// A number is sent as it was written, where the browser can do that, since a double would round a large id.
function parseJson(text) {
  const exact = (_, value, context) => {
    if (typeof value !== "number") return value;
    if (JSON.rawJSON) return JSON.rawJSON(context.source);
    return Math.abs(value) > Number.MAX_SAFE_INTEGER ? refuse("Put a number beyond 2^53 in quotes.") : value;
  };
  try {
    return JSON.parse(text, exact);
  } catch (error) {
    throw error instanceof Mistyped ? error : new Mistyped('Enter JSON, such as 5, "text" or {"a": true}.');
  }
}

function refuse(problem) {
  throw new Mistyped(problem);
}
