/** Encodes and decodes the floating-point types narrower than float32. */

import type { DType } from "./dtype.js";

/** A binary floating-point format, with the codes that its special values take. */
export interface Minifloat {
  readonly mantissaBits: number;
  readonly bias: number;
  /** The sign bit. */
  readonly sign: number;
  /** The code of the largest finite value. */
  readonly largest: number;
  /** The code that a value too large rounds to: infinity, else NaN, else `largest`. */
  readonly overflow: number;
  /** The code that NaN becomes. Where it equals `sign` in a format that has NaN, there is no negative zero. */
  readonly nan: number;
}

/** float8_e8m0fnu is a bare exponent, with no sign and no zero, so its row has no sign bit. */
export const MINIFLOATS: Partial<Record<DType, Minifloat>> = {
  float16: { mantissaBits: 10, bias: 15, sign: 0x8000, largest: 0x7bff, overflow: 0x7c00, nan: 0x7e00 },
  bfloat16: { mantissaBits: 7, bias: 127, sign: 0x8000, largest: 0x7f7f, overflow: 0x7f80, nan: 0x7fc0 },
  float8_e4m3fn: { mantissaBits: 3, bias: 7, sign: 0x80, largest: 0x7e, overflow: 0x7f, nan: 0x7f },
  float8_e5m2: { mantissaBits: 2, bias: 15, sign: 0x80, largest: 0x7b, overflow: 0x7c, nan: 0x7e },
  float8_e4m3fnuz: { mantissaBits: 3, bias: 8, sign: 0x80, largest: 0x7f, overflow: 0x80, nan: 0x80 },
  float8_e5m2fnuz: { mantissaBits: 2, bias: 16, sign: 0x80, largest: 0x7f, overflow: 0x80, nan: 0x80 },
  float8_e8m0fnu: { mantissaBits: 0, bias: 127, sign: 0, largest: 0xfe, overflow: 0xff, nan: 0xff },
  float4_e2m1fn: { mantissaBits: 1, bias: 1, sign: 0x8, largest: 0x7, overflow: 0x7, nan: 0x8 },
};

/** Rounds to the nearest integer, and a tie to the even one. */
export function roundEven(x: number): number {
  const up = Math.round(x);
  return up - x === 0.5 && up % 2 !== 0 ? up - 1 : up;
}

const doubleBits = new DataView(new ArrayBuffer(8));

function exponentOf(magnitude: number): number {
  doubleBits.setFloat64(0, magnitude);
  return (doubleBits.getUint16(0) >> 4) - 1023;
}

/** The code nearest to `value`, ties to even. */
export function encodeMinifloat(format: Minifloat, value: number): number {
  const { mantissaBits, bias, sign, largest, overflow, nan } = format;
  if (Number.isNaN(value) || (sign === 0 && value <= 0)) return nan;
  const magnitude = Math.abs(value);
  const exponent = Math.max(exponentOf(magnitude), sign === 0 ? -bias : 1 - bias);
  const significand = magnitude === Infinity ? Infinity : roundEven(magnitude / 2 ** (exponent - mantissaBits));
  const rounded = Math.max(0, significand + (exponent + bias - 1) * 2 ** mantissaBits);
  const code = rounded > largest ? overflow : rounded;
  if (code === 0 && overflow === sign) return 0;
  return value < 0 || Object.is(value, -0) ? code | sign : code;
}

/** The value of a code. */
export function decodeMinifloat(format: Minifloat, code: number): number {
  const { mantissaBits, bias, sign, largest, overflow, nan } = format;
  if (code === nan && overflow === nan) return NaN;
  if (sign === 0) return 2 ** (code - bias);
  const direction = code & sign ? -1 : 1;
  const magnitude = code & ~sign;
  if (magnitude > largest) return magnitude === overflow && overflow !== nan ? direction * Infinity : NaN;
  const exponent = magnitude >> mantissaBits;
  const fraction = magnitude / 2 ** mantissaBits - exponent;
  return direction * (exponent === 0 ? fraction * 2 ** (1 - bias) : (1 + fraction) * 2 ** (exponent - bias));
}
