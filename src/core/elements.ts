/** Reads and writes single elements of any dtype in host memory. This is the definition of a cast. */

import { ELEMENT_TYPES, type ElementType } from "./dtype.js";
import { decodeMinifloat, encodeMinifloat, MINIFLOATS } from "./minifloat.js";

/** An element's exact value: a number for the floating-point types, a bigint for integers and bool. */
export type Value = number | bigint;

/** Element access to a run of memory. `set` casts the value to the run's dtype. */
export interface Elements<V extends Value = Value> {
  get(index: number): V;
  set(index: number, value: Value): void;
}

const INTEGER_RANGES = ELEMENT_TYPES.map(({ kind, bits }): readonly [bigint, bigint] => {
  const span = kind === "bool" ? 2n : 1n << BigInt(bits);
  return kind === "int" ? [-span / 2n, span / 2n - 1n] : [0n, span - 1n];
});

/** The least and greatest value of an integer type or bool. */
export function integerRange(type: ElementType): readonly [bigint, bigint] {
  return INTEGER_RANGES[type.id];
}

const EXACT_LIMIT = 2n ** 53n;

/**
 * The number to round on to `type`, so that the result is rounded only once. A large integer keeps a sticky last bit in
 * place of the bits that a number cannot hold.
 */
function toRoundable(value: Value, type: ElementType): number {
  if (typeof value === "number" || type.bits === 64) return Number(value);
  const magnitude = value < 0n ? -value : value;
  if (magnitude <= EXACT_LIMIT) return Number(value);
  const dropped = BigInt(magnitude.toString(2).length - 53);
  const kept = (magnitude >> dropped) | (magnitude % (1n << dropped) === 0n ? 0n : 1n);
  return (value < 0n ? -1 : 1) * Number(kept << dropped);
}

/** The value of a floating-point `type` that is nearest to `value`. */
export function roundTo(type: ElementType, value: Value): number {
  const x = toRoundable(value, type);
  if (type.bits === 64) return x;
  if (type.bits === 32) return Math.fround(x);
  const format = MINIFLOATS[type.name];
  return format === undefined ? x : decodeMinifloat(format, encodeMinifloat(format, x));
}

function storedElements(type: ElementType, buffer: ArrayBufferLike, byteOffset: number, byteLength: number) {
  const length = Math.floor(byteLength / type.Stored.BYTES_PER_ELEMENT);
  const array: Record<number, Value> = new type.Stored(buffer, byteOffset, length);
  if (type.bits >= 8) {
    return {
      get: (index: number): Value => array[index],
      set: (index: number, stored: Value): void => {
        array[index] = stored;
      },
    };
  }
  const perByte = 8 / type.bits;
  const mask = (1 << type.bits) - 1;
  return {
    get: (index: number): Value =>
      (Number(array[Math.floor(index / perByte)]) >> ((index % perByte) * type.bits)) & mask,
    // Packed types are written in order from a byte boundary, so the bits above this element are free to clear.
    set: (index: number, stored: Value): void => {
      const byte = Math.floor(index / perByte);
      const shift = (index % perByte) * type.bits;
      array[byte] = (Number(array[byte]) & ((1 << shift) - 1)) | ((Number(stored) & mask) << shift);
    },
  };
}

/** Element access to `byteLength` bytes of `buffer`. */
export function elementsOf(
  type: ElementType,
  buffer: ArrayBufferLike,
  byteOffset: number,
  byteLength: number,
): Elements {
  const { get, set } = storedElements(type, buffer, byteOffset, byteLength);
  const format = MINIFLOATS[type.name];
  if (format !== undefined) {
    return {
      get: (index) => decodeMinifloat(format, Number(get(index))),
      set: (index, value) => set(index, encodeMinifloat(format, toRoundable(value, type))),
    };
  }
  if (type.kind === "float") return { get, set: (index, value) => set(index, toRoundable(value, type)) };
  if (type.kind === "bool") {
    return {
      get: (index) => (get(index) === 0 ? 0n : 1n),
      set: (index, value) => set(index, Number(value) === 0 ? 0 : 1),
    };
  }
  const wrap = type.kind === "int" ? BigInt.asIntN : BigInt.asUintN;
  const [least, greatest] = integerRange(type);
  const saturate = (x: number): bigint =>
    Number.isNaN(x) ? 0n : x <= least ? least : x >= greatest ? greatest : BigInt(Math.trunc(x));
  return {
    get: (index) => wrap(type.bits, BigInt(get(index))),
    set: (index, value) => {
      const integer = typeof value === "bigint" ? wrap(type.bits, value) : saturate(value);
      set(index, type.bits === 64 ? integer : Number(integer));
    },
  };
}
