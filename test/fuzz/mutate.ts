/** Seeded damage to bytes and to text. Text is held as Latin-1, one character a byte. */

const EDGES = [0n, 7n, 8n, 15n, 16n, 31n, 32n, 53n, 63n, 64n].flatMap((bits) => [(1n << bits) - 1n, 1n << bits]);
const NUMBERS = [...EDGES, 2, 3, 4, 6, 12, 17, -1, "-0", 0.5, "1e3", "1e308", "1e999", "007", "9".repeat(400)];
/** Repeats grow an input to at most this, which is enough to show work that is quadratic. */
const MOST_BYTES = 2 ** 20;

/** Mostly short. */
function spanIn(text, dice) {
  const start = dice.below(text.length + 1);
  return [start, Math.min(text.length, start + 1 + dice.below(dice.pick([1, 4, 16, text.length])))];
}

const spliced = (text, [start, end], middle) => text.slice(0, start) + middle + text.slice(end);

function replacedMatch(text, pattern, dice, replacement) {
  const match = dice.pick([...text.slice(0, 4096).matchAll(pattern)]);
  return match ? spliced(text, [match.index, match.index + match[0].length], replacement(match[0])) : text;
}

function repeated(piece, dice) {
  const most = dice.chance(0.02) ? MOST_BYTES / 2 / (piece.length || 1) : dice.pick([3, 20, 600]);
  return piece.repeat(dice.below(most));
}

const ANYWHERE = [
  (text, dice) => spliced(text, spanIn(text, dice), ""),
  (text, dice) => {
    const span = spanIn(text, dice);
    return spliced(text, span, repeated(text.slice(...span), dice));
  },
  (text, dice) => spliced(text, spanIn(text, dice), text.slice(...spanIn(text, dice))),
  (text, dice) => {
    const at = dice.below(text.length);
    return spliced(text, [at, at + 1], String.fromCharCode(text.charCodeAt(at) ^ (1 << dice.below(8))));
  },
];

const IN_BYTES = [
  ...ANYWHERE,
  (text, dice) => text.slice(0, dice.below(text.length)),
  ...Array(4).fill((text, dice) => {
    const [at, field] = [dice.below(dice.chance(0.2) ? 12 : text.length), Buffer.alloc(8)];
    field.writeBigUInt64LE(BigInt.asUintN(64, dice.chance() ? dice.pick(EDGES) : BigInt(dice.below(2 * text.length))));
    const width = dice.pick([1, 2, 4, 8]);
    return spliced(text, [at, at + width], field.toString("latin1", 0, width));
  }),
];

const TOKEN = /"[^"]*"|'[^']*'|\w+|\S/g;
/** A value with no other inside it. */
const VALUE = /(?<=: ?)("[^"]*"|'[^']*'|\[[^[\]]*\]|\([^()]*\)|\{[^{}]*\}|\w+)/g;

const IN_TEXT = [
  ...ANYWHERE,
  ...Array(3).fill((text, dice) => replacedMatch(text, /\b\d+\b/g, dice, () => `${dice.pick(NUMBERS)}`)),
  (text, dice) => replacedMatch(text, /\b\d{1,9}\b/g, dice, (n) => `${dice.pick([+n + 1, n - 1, n * 2, n >> 1])}`),
  (text, dice, words) => replacedMatch(text, TOKEN, dice, () => dice.pick(words)),
  (text, dice, words) => replacedMatch(text, VALUE, dice, () => dice.pick(words)),
  (text, dice, words) => replacedMatch(text, TOKEN, dice, (token) => token + dice.pick(words)),
  (text, dice, words) => replacedMatch(text, TOKEN, dice, (token) => token + repeated(dice.pick(words), dice)),
  (text, dice) => {
    const depth = repeated("[", dice);
    return replacedMatch(text, dice.pick([TOKEN, VALUE]), dice, (value) => depth + value + "]".repeat(depth.length));
  },
];

function mutated(start, mutations, dice, words) {
  let text = start;
  for (let left = dice.pick([1, 1, 1, 2, 2, 3, 6]); left > 0 && text.length < MOST_BYTES; left--) {
    text = dice.pick(mutations)(text, dice, words).slice(0, MOST_BYTES);
  }
  return text;
}

export const mutateBytes = (bytes, dice) => Buffer.from(mutated(bytes.toString("latin1"), IN_BYTES, dice), "latin1");

/** `words` are those of the format, and others that it might mistake for them. */
export const mutateText = (text, dice, words) => mutated(text, IN_TEXT, dice, words);
