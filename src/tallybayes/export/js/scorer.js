// The linear model: a row's scores are the bias plus what each column adds.

const CLASSES = MODEL.bigClasses ? MODEL.classes.map(BigInt) : MODEL.classes;
const COUNT = CLASSES.length;

function decoded(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new DataView(bytes.buffer);
}

function integer(view, start, width) {
  let value = 0;
  for (let at = start + width - 1; at >= start; at--) value = value * 256 + view.getUint8(at);
  return value;
}

/** A weight, rounded as the model rounds it: to a float32 that is a multiple of 2^-32. */
function snapped(weight) {
  return Math.fround(weight + 0x180000 - 0x180000);
}

function addTo(sums, weights, times = 1) {
  for (let label = 0; label < COUNT; label++) sums[label] += weights[label] * times;
}

/** One family's weights, by key. A record holds them all, or a line and those that are off the line. */
class Table {
  constructor({ keys, starts, records, pattern }) {
    [this.keys, this.starts, this.records] = [keys, starts, records].map(decoded);
    this.pattern = pattern;
    this.size = this.keys.byteLength / 8;
    this.startWidth = this.starts.byteLength / this.size;
    this.classWidth = Math.ceil(COUNT.toString(16).length / 2);
    this.row = new Float64Array(COUNT);
  }

  /** Adds a feature's weights to the sums. Returns whether the feature is known. */
  add(key, sums) {
    const { keys, records, pattern, startWidth, classWidth, row } = this;
    const index = passing(this.size, (at) => keys.getBigUint64(8 * at, true) < key);
    if (index === this.size || keys.getBigUint64(8 * index, true) !== key) return false;
    const start = integer(this.starts, index * startWidth, startWidth);
    const count = integer(records, start, classWidth);
    const body = start + classWidth;
    if (count === COUNT) {
      for (let label = 0; label < COUNT; label++) row[label] = records.getFloat32(body + 4 * label, true);
    } else {
      const level = records.getFloat64(body, true);
      const slope = records.getFloat64(body + 8, true);
      for (let label = 0; label < COUNT; label++) row[label] = level + slope * pattern[label];
      for (let left = count, at = body + 16; left; left--, at += classWidth + 4) {
        row[integer(records, at, classWidth)] = records.getFloat32(at + classWidth, true);
      }
    }
    for (let label = 0; label < COUNT; label++) sums[label] += snapped(row[label]);
    return true;
  }
}

/** What a token adds to the measure of how much of a text is known. Punctuation adds next to nothing. */
function substance(token) {
  const ascii = token.length === 1 && token[0] < 0x80;
  return ascii && !/[0-9a-z]/.test(String.fromCharCode(token[0])) ? 2 ** -24 : 1;
}

// Each of these makes a function that adds a value to a row's totals: its scores, how much of the row is known,
// how much there is, whether a number is too far out to be sure of, and the categories and numbers as they were read.

function textColumn({ name, distinct, normalised, buckets, missing, ...families }) {
  const [words, pairs, subwords] = [families.words, families.pairs, families.subwords].map(
    (packed) => packed && new Table(packed),
  );
  const word = new Float64Array(COUNT);
  return (value, totals) => {
    const text = asText(value, name);
    const tokens = tokenise(text);
    const keys = tokens.map((token) => hash(utf8(token)));
    const sums = new Float64Array(COUNT);
    const seen = new Set();
    keys.forEach((key, at) => {
      if (distinct && seen.has(key)) return;
      seen.add(key);
      if (words.add(key, word.fill(0))) totals.known += substance(tokens[at]);
      totals.all += substance(tokens[at]);
      if (subwords) for (const piece of subwordKeys(tokens[at])) subwords.add(piece, word);
      for (let label = 0; label < COUNT; label++) sums[label] += snapped(word[label]);
    });
    const neighbours = pairs ? pairKeys(keys, BigInt(buckets)) : [];
    for (const key of distinct ? new Set(neighbours) : neighbours) pairs.add(key, sums);
    addTo(totals.scores, sums, normalised ? 1 / Math.sqrt(Math.max(seen.size, 1)) : 1);
    if (missing && !text) addTo(totals.scores, missing);
  };
}

function categoryColumn({ name, words, missing }) {
  const values = new Table(words);
  return (value, totals) => {
    const text = asCategory(value, name);
    totals.values.set(name, text);
    if (text) {
      totals.known += values.add(hash(utf8(codePoints(text))), totals.scores);
      totals.all += 1;
    } else if (missing) {
      addTo(totals.scores, missing);
    }
  };
}

function numberColumn({ name, convention, range, ...weights }) {
  const { centre, scale, polynomial, missing, edges, steps, exact, dropped } = weights;
  const values = exact && new Table(exact.words);
  const [constant, linear, square] = polynomial;
  return (value, totals) => {
    const x = asNumber(value, name, convention);
    totals.values.set(name, x);
    if (Number.isNaN(x)) return addTo(totals.scores, missing);
    if (range && (x < range[0] || x > range[1])) totals.far = true;
    const z = Math.min(Math.max((x - centre) / scale, -MODEL.farthest), MODEL.farthest);
    const sums = constant.map((weight, label) => weight + z * (linear[label] + z * square[label]));
    if (values) values.add(hash(coarsened(x, BigInt(dropped))), sums);
    addTo(sums, steps[passing(edges.length, (at) => edges[at] <= x)]);
    addTo(totals.scores, sums);
    totals.known += 1;
    totals.all += 1;
  };
}

/** A number's eight bytes, with the low bits of its mantissa cleared, and with -0 as 0. */
function coarsened(x, dropped) {
  const view = new DataView(new ArrayBuffer(8));
  view.setFloat64(0, x, true);
  view.setBigUint64(0, (view.getBigUint64(0, true) >> dropped) << dropped, true);
  view.setFloat64(0, view.getFloat64(0, true) + 0, true);
  return new Uint8Array(view.buffer);
}

const COLUMNS = MODEL.columns.map((column) => ({ input: column.input, add: KINDS[column.kind](column) }));

/**
 * The answer for one row, given as an object with a property for each column. One that is left out is missing.
 * Where a row may have several labels, `predicted` and `probability` are arrays, likeliest first.
 */
export function predict(row) {
  if (typeof row === "string" && MODEL.mainColumn !== null) row = { [MODEL.mainColumn]: row };
  const isObject = typeof row === "object" && row !== null && !(Symbol.iterator in row);
  if (!isObject || (Object.keys(row).length && !MODEL.inputs.some((name) => Object.hasOwn(row, name)))) {
    const names = MODEL.inputs.map((name) => JSON.stringify(name)).join(", ");
    throw new TypeError(`predict takes an object with the columns that the model reads: ${names}`);
  }
  const totals = { scores: new Float64Array(COUNT), known: 0, all: 0, far: false, values: new Map() };
  for (const { input, add } of COLUMNS) add(Object.hasOwn(row, input) ? row[input] : null, totals);
  addTo(totals.scores, MODEL.bias);
  return decide(totals);
}
