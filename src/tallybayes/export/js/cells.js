// A value, read as the model reads a cell.

const PLAIN = /^[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?$/;
const GROUPED = /^([1-9]\d{0,2}([,. '\u2019])\d{3}(?:\2\d{3})*)((?!\2)[.,]\d*)?$/;
const UNIT = "([$\xa3\u20ac\xa5\u20b9%]?)";
const DIGITS = "([0-9.,][0-9.,'\u2019 ]*?|[0-9.]+e[-+]?[0-9]+)";
const DRESSED = new RegExp(`^([-+(]?) *${UNIT} *([-+(]?)${DIGITS} *${UNIT}([-)]?)$`);
const DOUBTFUL = /^[+-]?[1-9]\d{0,2}([.,])\d{3}$/;

/** A value as a CSV file would hold it. A missing one is empty. */
function asText(value, column) {
  if (value === null || value === undefined || Number.isNaN(value)) return "";
  if (Array.isArray(value)) return value.map((item) => asText(item, column)).join("|");
  if (typeof value === "number") {
    const size = Math.abs(value);
    if (size === Infinity) return value < 0 ? "-inf" : "inf";
    const positional = Number.isInteger(value) ? size <= 2 ** 53 : size >= 1e-6 && size < 1e10;
    return positional ? String(value) : value.toExponential();
  }
  if (["string", "boolean", "bigint"].includes(typeof value)) return String(value);
  throw new TypeError(`column ${JSON.stringify(column)}: pass a string, a number, a boolean or null`);
}

function trimmed(text) {
  return text.match(/[^\t-\r ](?:.*[^\t-\r ])?/s)?.[0] ?? "";
}

/** One spelling for what programs write in several: 3.0 is 3, and TRUE and True are true. */
function asCategory(value, column) {
  const text = trimmed(asText(value, column));
  if (/^(?:True|TRUE|False|FALSE)$/.test(text)) return text.toLowerCase();
  return /^-?\d+\.0$/.test(text) ? text.slice(0, -2) : text;
}

/** A decimal digit of any script. Each script's ten stand in order. */
function digitValue(digit) {
  let before = 0;
  while (/\p{Nd}/u.test(String.fromCodePoint(digit.codePointAt(0) - before - 1))) before++;
  return before % 10;
}

/** A number such as ($1,200.50) or 5 % as [plain text, unit], or with no text if it is not a number. */
function undressed(text) {
  const found = text.length <= 64 && DRESSED.exec(text.replace(/\p{Nd}/gu, digitValue));
  if (!found) return ["", ""];
  const [, first, prefix, second, digits, suffix, last] = found;
  const sign = ["", "+", "-", "()"].indexOf(first + second + last);
  if (sign < 0 || (prefix && suffix)) return ["", ""];
  const [, whole, mark, fraction = ""] = GROUPED.exec(digits) ?? [];
  const plainlyGrouped =
    whole &&
    (!",.".includes(mark) || fraction || whole.split(mark).length > 2 || ["$,", "\xa3,"].includes(prefix + mark));
  const bare = plainlyGrouped ? whole.replaceAll(mark, "") + fraction : digits;
  return [(sign < 2 ? "" : "-") + bare, prefix + suffix];
}

/** NaN if the value is missing. The convention says what the mark of 1,234 or 1.234 meant in training. */
function asNumber(value, column, convention) {
  const [decimalMark, isGrouped] = convention ?? [".", false];

  function refuse(fault) {
    throw new RangeError(`column ${JSON.stringify(column)}: ${JSON.stringify(String(value))} ${fault}`);
  }

  function parse(spelling) {
    const text = spelling.normalize("NFKC").trim().toLowerCase().replaceAll("\u2212", "-");
    if (MODEL.missingNumbers.includes(text)) return NaN;
    const [bare, unit] = PLAIN.test(text) ? [text, ""] : undressed(text);
    if (!PLAIN.test(bare) || /\p{No}/u.test(spelling)) refuse("is not a number");
    const hasOtherMark = (DOUBTFUL.exec(bare)?.[1] ?? decimalMark) !== decimalMark;
    if (hasOtherMark && !isGrouped) refuse("could hold a decimal mark or a thousands mark; pass a number");
    const [mantissa, exponent = 0] = bare.replace(/[.,]/, hasOtherMark ? "" : ".").split("e");
    return Number(`${mantissa}e${BigInt(exponent) - (unit === "%" ? 2n : 0n)}`);
  }

  const number = ["number", "boolean"].includes(typeof value) ? Number(value) : parse(asText(value, column));
  if (Math.abs(number) > MODEL.largestNumber) refuse(`is beyond the limit of ${MODEL.largestNumber}`);
  return number;
}
