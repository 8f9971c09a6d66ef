/**
 * The steps of a random chain. `run` takes its operands from a world and gives its results. Those must match the oracle's
 * bit for bit, or with `tolerance`, by value: it is given the size of the step's greatest input and the oracle's world.
 */

import { attention, concat, fuse, stack, where } from "axten";
import { ALL, ARITHMETIC, FLOAT8, FLOATS, INTEGRAL, NUMERIC } from "../support/dtypes.js";
import { isPacked, isWritable, numelOf } from "./chain-world.js";

const WHOLE_BYTES = [...ARITHMETIC, ...FLOAT8];
const PREDICATES = ["isNaN", "isFinite", "eq", "ne", "lt", "le", "gt", "ge"];
const EXACT = () => ({});
const filled = { rank: 1, where: (x) => x.numel > 0 };
const small = { where: (x) => x.numel < 5000 };

const on = (dtypes, rank, apply) => (w) => apply(w.take(dtypes, { rank }), w, w.dice);

const VIEWS = {
  slice: on(ALL, 1, (x, w, dice) => {
    const axis = w.axis(x);
    const size = x.shape.at(axis);
    return x.slice(
      axis,
      dice.below(size / 2 + 1),
      dice.chance() ? undefined : -dice.below(3) - 1,
      dice.pick([1, 1, 2, 3]),
    );
  }),
  view: on(ALL, 1, (x, _, dice) => {
    const start = x.shape.map((size) => dice.below(size / 2));
    return x.view(
      start,
      x.shape.map((size) => size - dice.below(size / 2)),
    );
  }),
  select: on(ALL, 1, (x, w, dice) => {
    const axis = w.axis(x);
    return x.select(axis, dice.below(x.shape.at(axis)));
  }),
  permute: on(WHOLE_BYTES, 2, (x, _, dice) => x.permute(dice.shuffled([...x.shape.keys()]))),
  squeeze: on(ALL, 0, (x) => x.squeeze()),
  expand: (w) => {
    const x = w.take(WHOLE_BYTES, small);
    const axis = w.dice.below(x.ndim + 1);
    return x.unsqueeze(axis).expand(x.shape.toSpliced(axis, 0, w.dice.pick([1, 2, 3, 17])));
  },
  reshape: on(ALL, 0, (x, _, dice) => {
    const factor = dice.pick([1, 2, 3, 4, 5, 8, 17].filter((size) => x.numel % size === 0));
    return x.reshape(dice.pick([[-1], [factor, -1], [-1, factor], x.shape.toReversed()]));
  }),
  split: on(WHOLE_BYTES, 1, (x, w) => {
    const axis = w.axis(x);
    return x.split(Math.ceil((x.shape.at(axis) + 1) / 3), axis);
  }),
};

const COPIES = {
  clone: on(ALL, 0, (x) => x.clone()),
  fill: (w) => w.take(ALL, { where: isWritable }).fill(w.dice.below(2)),
  copyFrom: (w) => {
    const x = w.take(ALL, { where: isWritable });
    return x.copyFrom(w.source(w.beside(x, isPacked(x) ? x.shape : w.narrower(x.shape))));
  },
  "copyFrom, shifted": (w) => {
    const x = w.take(WHOLE_BYTES, { rank: 1, where: isWritable });
    const [axis, shift] = [w.axis(x), 1 + w.dice.below(2)];
    const [to, from] = w.dice.shuffled([x.slice(axis, shift), x.slice(axis, 0, -shift)]);
    return to.copyFrom(w.source(from));
  },
  flip: on(WHOLE_BYTES, 0, (x, w) => x.flip(w.someAxes(x))),
  pad: on(ARITHMETIC, 0, (x, _, dice) =>
    x.pad(
      x.shape.map(() => [dice.below(2), dice.below(2)]),
      { value: 1 },
    ),
  ),
  tile: (w) => w.take(WHOLE_BYTES, small).tile([1 + w.dice.below(2), 1 + w.dice.below(3)]),
  concat: on(WHOLE_BYTES, 1, (x, w, dice) => dice.pick([concat, stack])([x, w.beside(x)], w.axis(x))),
  indexSelect: (w) => {
    const x = w.take(WHOLE_BYTES, { rank: 1, where: (x) => x.numel > 0 && x.numel < 5000 });
    const axis = w.axis(x);
    return x.indexSelect(
      axis,
      w.make.indices(w.dice.pick([[], [0], [5], [2, 3]]), x.shape.at(axis), w.dtype(["int32", "int64"])),
    );
  },
  "gather and scatter": (w) => {
    const x = w.take(WHOLE_BYTES, filled);
    const axis = w.axis(x);
    const indices = w.make.indices(
      x.shape.map((size) => size - w.dice.below(size)),
      x.shape.at(axis),
    );
    return [x.gather(axis, indices), x.scatter(axis, indices, w.beside(x))];
  },
};

const resultType = (op, x) => (PREDICATES.includes(op) ? "bool" : x.dtype);

const unary = (dtypes, ops) =>
  on(dtypes, 0, (x, w, dice) => {
    const op = dice.pick(ops);
    return w.maybeInto([x], x.shape, resultType(op, x), ([a], options) => a[op](options));
  });

const binary = (dtypes, ops) =>
  on(dtypes, 0, (x, w, dice) => {
    const op = dice.pick(ops);
    const other = dice.chance(0.2) ? 1 : w.beside(x, w.narrower(x.shape));
    const inputs = other === 1 ? [x, other] : dice.shuffled([x, other]);
    return w.maybeInto(inputs, x.shape, resultType(op, x), ([a, b], options) => a[op](b, options));
  });

const reduction = (dtypes, ops) =>
  on(dtypes, 0, (x, w, dice) => x[dice.pick(ops)](w.someAxes(x), { keepDims: dice.chance() }));

/** NaN may have any payload here, and zero either sign. */
const BY_VALUE = {
  cast: on(ALL, 0, (x, w) => x.cast(w.dtype())),
  rounding: unary(NUMERIC, ["neg", "abs", "sign", "floor", "ceil", "round", "relu", "isNaN", "isFinite"]),
  roots: unary(FLOATS, ["sqrt", "reciprocal"]),
  arithmetic: binary(NUMERIC, ["add", "sub", "rsub", "mul", "minimum", "maximum"]),
  division: binary(FLOATS, ["div", "rdiv"]),
  integers: binary(
    INTEGRAL.filter((dtype) => dtype !== "bool"),
    ["floorDiv", "truncDiv", "remainder"],
  ),
  logic: binary(INTEGRAL, ["and", "or", "xor"]),
  comparisons: binary(ARITHMETIC, PREDICATES.slice(2)),
  where: on(ARITHMETIC, 0, (x, w) => {
    const inputs = [x, w.beside(x, w.narrower(x.shape)), w.beside(x, w.narrower(x.shape), "bool")];
    return w.maybeInto(inputs, x.shape, x.dtype, ([a, b, mask], options) => where(mask, a, b, options));
  }),
  fuse: on(NUMERIC, 0, (x, w) => {
    const fn = (a, b) => [where(a.lt(b), a.mul(b), b.rsub(3)), a.maximum(b)];
    return (w.isOracle ? fn : fuse(fn))(x, w.beside(x, w.narrower(x.shape)));
  }),
  triangles: on(ARITHMETIC, 2, (x, _, dice) => x[dice.pick(["tril", "triu"])](dice.below(5) - 2)),
  extremes: reduction(ARITHMETIC, ["max", "min", "argmax", "argmin", "any", "all"]),
  "integer folds": reduction(INTEGRAL, ["sum", "prod"]),
  sort: on(ARITHMETIC, 1, (x, w, dice) => {
    const axis = w.axis(x);
    const k = dice.below(x.shape.at(axis) + 1);
    return Object.values(dice.chance() ? x.sort(axis, { descending: dice.chance() }) : x.topk(k, axis));
  }),
};

function product(w) {
  const { dice } = w;
  const a = w.take(NUMERIC, { rank: 1, ...small });
  const [k, rows] = [a.shape.at(-1), a.shape.slice(0, -1)];
  const n = dice.pick(
    [1, 2, 3, 8, 17, 33, 70].filter((size) => size * Math.max(a.numel, numelOf(rows)) < 50_000 || size < 3),
  );
  const dtype = a.dtype === "float32" && dice.chance(0.3) ? w.dtype(["float16", "bfloat16"]) : a.dtype;
  w.depth = k;
  if (dice.chance()) {
    const inputs = [a, w.beside(a, [n, k], dtype), dice.chance() ? undefined : w.beside(a, [n], dtype)];
    return w.maybeInto(inputs, [...rows, n], a.dtype, ([x, weight, bias], options) => x.linear(weight, bias, options));
  }
  const b = w.beside(a, [...w.narrower(rows.slice(0, -1)), k, n], dtype);
  return w.maybeInto([a, b], [...rows, n], a.dtype, ([x, y], options) => x.matmul(y, options));
}

function attend(w) {
  const { dice } = w;
  const [heads, queries, size] = [dice.pick([1, 2, 4]), dice.pick([1, 2, 5, 17]), dice.pick([1, 4, 9, 16])];
  const keys = queries + dice.pick([0, 1, 14, 33]);
  const x = w.take(FLOATS);
  w.taken.pop();
  const keyHeads = dice.pick([1, heads]);
  const q = w.beside(x, [heads, queries, size]);
  const [k, v] = [w.beside(x, [keyHeads, keys, size]), w.beside(x, [keyHeads, keys, dice.pick([1, 7, 16])])];
  return attention(q, k, v, { causal: dice.chance() });
}

const depthOf = (w) => Math.max(1, w.taken[0].numel);
/** The floor of a sum is the size that its terms reach, when its rounding errors add up as the root of their count. */
const sums = (power, depth) => (size, w) => ({ epsilons: 8, floor: Math.max(1, size) ** power * Math.sqrt(depth(w)) });

const ROUNDED = {
  transcendental: [unary(FLOATS, ["exp", "log", "tanh", "sigmoid", "sin", "rsqrt"]), () => ({ epsilons: 4 })],
  sums: [reduction(FLOATS, ["sum", "mean", "norm", "logSumExp"]), sums(1, depthOf)],
  variance: [reduction(FLOATS, ["variance"]), sums(2, () => 1)],
  cumsum: [on(ARITHMETIC, 1, (x, w) => x.cumsum(w.axis(x))), sums(1, depthOf)],
  softmax: [on(FLOATS, 1, (x, w, dice) => x[dice.pick(["softmax", "logSoftmax"])](w.axis(x))), sums(1, () => 1)],
  norms: [
    on(FLOATS, 1, (x, w, dice) => x[dice.pick(["layerNorm", "rmsNorm"])](w.beside(x, x.shape.slice(-1)), { eps: 0.5 })),
    sums(2, () => 1),
  ],
  product: [product, sums(2, (w) => w.depth + 1)],
  attention: [attend, sums(3, () => 16)],
};

export const STEPS = Object.fromEntries([
  ...Object.entries({ ...VIEWS, ...COPIES }).map(([name, run]) => [name, { run }]),
  ...Object.entries(BY_VALUE).map(([name, run]) => [name, { run, tolerance: EXACT }]),
  ...Object.entries(ROUNDED).map(([name, [run, tolerance]]) => [name, { run, tolerance, rounds: true }]),
]);
