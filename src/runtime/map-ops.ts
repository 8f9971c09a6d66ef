/** The table of elementwise ops. A row says which dtypes the op takes and defines its result. */

import { erf, erfc } from "../core/erf.js";
import { roundEven } from "../core/minifloat.js";
import { type Accepts, type OpRow, opTable } from "./op-table.js";

interface MapRow {
  readonly accepts: Accepts;
  /** The result is bool. */
  readonly predicate?: true;
  /** The result for floats, in double precision. `round` gives the compute precision, where a step depends on it. */
  readonly float?: (a: number, b: number, c: number, d: number, round: (x: number) => number) => number | boolean;
  /** The result for integers and bool, before it wraps. */
  readonly int?: (a: bigint, b: bigint, c: bigint) => bigint | boolean;
  /** What to use in its place on a dtype that it refuses. */
  readonly remedy?: string;
}

export type MapOp = OpRow<MapRow>;

const sigmoid = (x: number): number => (x < 0 ? Math.exp(x) / (1 + Math.exp(x)) : 1 / (1 + Math.exp(-x)));
const same = <T>(x: T): T => x;

/** The remainder with the sign of the divisor. */
function floatRemainder(a: number, b: number): number {
  const rest = a % b;
  return rest !== 0 && rest < 0 !== b < 0 ? rest + b : rest;
}

/** The quotient that goes with `floatRemainder`, which flooring a rounded `a / b` can miss by one. */
function floatFloorDiv(a: number, b: number): number {
  if (b === 0) return a / b;
  const rest = a % b;
  return Math.round((a - rest) / b) - (rest !== 0 && rest < 0 !== b < 0 ? 1 : 0);
}

function intRemainder(a: bigint, b: bigint): bigint {
  return b === 0n ? 0n : ((a % b) + b) % b;
}

/** A negative power is the truncated fraction: 0, unless the base is 1 or -1. */
function intPow(base: bigint, exponent: bigint): bigint {
  if (exponent < 0n) return base === 1n || base === -1n ? intPow(base, -exponent) : 0n;
  if (exponent === 0n) return 1n;
  return BigInt.asIntN(64, intPow(BigInt.asIntN(64, base * base), exponent / 2n) * (exponent % 2n === 1n ? base : 1n));
}

/** JavaScript alone makes NaN of 1 to the power NaN and of ±1 to an infinite power. */
function floatPow(a: number, b: number): number {
  return a === 1 || (a === -1 && Math.abs(b) === Infinity) ? 1 : a ** b;
}

const intMin = (a: bigint, b: bigint): bigint => (a < b ? a : b);
const intMax = (a: bigint, b: bigint): bigint => (a > b ? a : b);

function comparison(test: <T extends number | bigint>(a: T, b: T) => boolean): MapRow {
  return { accepts: "arithmetic", predicate: true, float: test, int: test };
}

export const MAP_OPS = opTable<MapRow>()({
  /** A cast where the dtypes differ, and a copy of the bits where they do not. */
  copy: { accepts: "any", float: same, int: same },

  neg: { accepts: "numeric", float: (x) => -x, int: (x) => -x, remedy: "use not" },
  abs: { accepts: "numeric", float: Math.abs, int: (x) => (x < 0n ? -x : x) },
  sign: { accepts: "numeric", float: (x) => +(x > 0) - +(x < 0), int: (x) => BigInt(x > 0n) - BigInt(x < 0n) },
  floor: { accepts: "numeric", float: Math.floor, int: same },
  ceil: { accepts: "numeric", float: Math.ceil, int: same },
  round: { accepts: "numeric", float: roundEven, int: same },
  relu: { accepts: "numeric", float: (x) => Math.max(x, 0), int: (x) => intMax(x, 0n) },
  sqrt: { accepts: "float", float: Math.sqrt },
  rsqrt: { accepts: "float", float: (x) => 1 / Math.sqrt(x) },
  reciprocal: { accepts: "float", float: (x) => 1 / x },
  exp: { accepts: "float", float: Math.exp },
  expm1: { accepts: "float", float: Math.expm1 },
  log: { accepts: "float", float: Math.log },
  log1p: { accepts: "float", float: Math.log1p },
  sin: { accepts: "float", float: Math.sin },
  cos: { accepts: "float", float: Math.cos },
  tanh: { accepts: "float", float: Math.tanh },
  erf: { accepts: "float", float: erf },
  sigmoid: { accepts: "float", float: sigmoid },
  silu: { accepts: "float", float: (x) => x * sigmoid(x) },
  softplus: { accepts: "float", float: (x) => Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x))) },
  gelu: { accepts: "float", float: (x) => (x * erfc(-x / Math.SQRT2)) / 2 },
  geluTanh: { accepts: "float", float: (x) => x * sigmoid(Math.sqrt(8 / Math.PI) * (x + 0.044715 * x * x * x)) },
  isNaN: { accepts: "arithmetic", predicate: true, float: Number.isNaN, int: () => false },
  isFinite: { accepts: "arithmetic", predicate: true, float: Number.isFinite, int: () => true },
  not: { accepts: "integral", int: (x) => ~x },

  add: { accepts: "arithmetic", float: (a, b) => a + b, int: (a, b) => a + b },
  sub: { accepts: "numeric", float: (a, b) => a - b, int: (a, b) => a - b, remedy: "use xor" },
  mul: { accepts: "arithmetic", float: (a, b) => a * b, int: (a, b) => a * b },
  div: { accepts: "float", float: (a, b) => a / b, remedy: "use floorDiv or truncDiv" },
  pow: { accepts: "numeric", float: floatPow, int: intPow },
  minimum: { accepts: "arithmetic", float: (a, b) => Math.min(a, b), int: intMin },
  maximum: { accepts: "arithmetic", float: (a, b) => Math.max(a, b), int: intMax },
  floorDiv: { accepts: "numeric", float: floatFloorDiv, int: (a, b) => (b === 0n ? 0n : (a - intRemainder(a, b)) / b) },
  truncDiv: {
    accepts: "numeric",
    float: (a, b, _c, _d, round) => Math.trunc(round(a / b)),
    int: (a, b) => (b === 0n ? 0n : a / b),
  },
  remainder: { accepts: "numeric", float: floatRemainder, int: intRemainder },
  eq: comparison((a, b) => a === b),
  ne: comparison((a, b) => a !== b),
  lt: comparison((a, b) => a < b),
  le: comparison((a, b) => a <= b),
  gt: comparison((a, b) => a > b),
  ge: comparison((a, b) => a >= b),
  and: { accepts: "integral", int: (a, b) => a & b },
  or: { accepts: "integral", int: (a, b) => a | b },
  xor: { accepts: "integral", int: (a, b) => a ^ b },

  clamp: {
    accepts: "numeric",
    float: (x, low, high) => Math.min(Math.max(x, low), high),
    int: (x, low, high) => intMin(intMax(x, low), high),
  },
  /** The condition comes last, because the first input sets the compute type. */
  where: { accepts: "arithmetic", float: (a, b, c) => (c ? a : b), int: (a, b, c) => (c ? a : b) },
  /** The two halves of a rotation. */
  productSum: { accepts: "float", float: (a, b, c, d) => a * b + c * d },
  productDifference: { accepts: "float", float: (a, b, c, d) => a * b - c * d },
});
