// Text to tokens, and tokens to keys. A token is an array of code points. Every fact about a character comes
// from UNICODE, the model's own table, so that the answers do not change with the runtime's version of Unicode.

const [SPACE, IGNORED, MARK, LETTER, SINGLE] = [0, 1, 2, 3, 4];
const [DOT_ABOVE, IOTA_SUBSCRIPT, IOTA, SMALL_I] = [0x307, 0x345, 0x3b9, 0x69];
const FOLDED = new Map(UNICODE.spellings);

/** How many of `count` ascending items pass a test that only the lowest pass. */
function passing(count, test) {
  let low = 0;
  for (let high = count; low < high; ) {
    const middle = (low + high) >>> 1;
    if (test(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The first character of a character's range, its kind, and its canonical combining class. */
function describe(character) {
  const { ranges } = UNICODE;
  return ranges[passing(ranges.length, (at) => ranges[at][0] <= character) - 1];
}

/** A token with its marks in canonical order, and with the two folds that depend on that order. */
function settled(token) {
  let run = 0;
  const ordered = token
    .map((character) => {
      const order = describe(character)[2];
      return { character, order, run: order ? run : ++run };
    })
    .sort((a, b) => a.run - b.run || a.order - b.order);
  const characters = [];
  for (const { character } of ordered) {
    if (character === DOT_ABOVE && characters.at(-1) === SMALL_I) continue;
    characters.push(character === IOTA_SUBSCRIPT ? IOTA : character);
  }
  return characters;
}

function tokenise(text) {
  const tokens = [];
  let token = [];
  let open = SPACE; // LETTER or SINGLE while the token can still grow.
  let marked = false;

  function close() {
    if (open !== SPACE) tokens.push(marked ? settled(token) : token);
    [token, open, marked] = [[], SPACE, false];
  }

  function put(character, kind = describe(character)[1]) {
    if (kind === IGNORED) return;
    if (kind === MARK) marked = true;
    else if (kind !== LETTER || open !== LETTER) close();
    if (kind === SPACE) return;
    if (open === SPACE) open = kind === SINGLE ? SINGLE : LETTER;
    token.push(character);
  }

  for (const character of codePoints(text)) {
    const syllable = character - 0xac00;
    if (FOLDED.has(character)) {
      for (const part of FOLDED.get(character)) put(part);
    } else if (syllable >= 0 && syllable < 11172) {
      put(0x1100 + Math.floor(syllable / 588), describe(character)[1]); // Hangul, into its letters.
      token.push(0x1161 + Math.floor((syllable % 588) / 28));
      if (syllable % 28) token.push(0x11a7 + (syllable % 28));
    } else {
      put(character);
    }
  }
  close();
  return tokens;
}

function codePoints(text) {
  return Array.from(text, (character) => character.codePointAt(0));
}

/** Unlike TextEncoder, this keeps a lone surrogate, as the model does. */
function utf8(characters) {
  const bytes = [];
  for (const character of characters) {
    const more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    bytes.push([0, 0xc0, 0xe0, 0xf0][more] | (character >> (6 * more)));
    for (let left = more - 1; left >= 0; left--) bytes.push(0x80 | ((character >> (6 * left)) & 0x3f));
  }
  return bytes;
}

const SALTS = [0x9e3779b9ff4a7c15n, 0xd6e8feb86659fd93n, 0xa0761df878bd642fn];
const EDGE = 0x2545f4914f6cdd1dn;
const BLOCK = new DataView(new ArrayBuffer(16));

function mix(a, b) {
  const product = a * b;
  return BigInt.asUintN(64, product) ^ (product >> 64n);
}

/** The 64-bit key of some bytes. */
function hash(bytes) {
  let state = SALTS[1];
  for (let start = 0; start < bytes.length; start += 16) {
    for (let at = 0; at < 16; at++) BLOCK.setUint8(at, start + at < bytes.length ? bytes[start + at] : 0);
    state = mix(BLOCK.getBigUint64(0, true) ^ SALTS[0], BLOCK.getBigUint64(8, true) ^ state);
  }
  return mix(state ^ BigInt(bytes.length), SALTS[2]);
}

/** The keys of each two neighbours, counting the text's edges. No words make no pairs. */
function pairKeys(words, buckets) {
  if (!words.length) return [];
  return [...words, EDGE].map((right, at) => {
    const pair = BigInt.asUintN(64, (at ? words[at - 1] : EDGE) * SALTS[0] + right);
    return buckets ? BigInt.asUintN(64, ((pair % buckets) + 1n) * SALTS[1]) : pair;
  });
}

/** The keys of the distinct 3- to 5-character pieces of a word of 2 to 30 characters, in angle brackets. */
function subwordKeys(token) {
  const keys = new Set();
  if (token.length < 2 || token.length > 30) return keys;
  const marked = [0x3c, ...token, 0x3e];
  for (let length = 3; length <= 5; length++) {
    for (let at = 0; at + length <= marked.length; at++) keys.add(hash(utf8(marked.slice(at, at + length))));
  }
  return keys;
}
