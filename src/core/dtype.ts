/** The element types: their names, widths and kinds, and the JavaScript types that carry them. */

import { show, TensorError } from "./errors.js";

/** The floating-point types that ops compute on. */
export type FloatDType = HalfDType | "float32" | "float64";
/** The 16-bit floating-point types, which compute in float32. */
export type HalfDType = "float16" | "bfloat16";
/** The name of an element type, as NumPy and ml_dtypes spell it. */
export type DType = keyof ValueArrays;

/** The typed array that holds each dtype's values. */
export interface ValueArrays {
  bool: Uint8Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  float16: Float32Array;
  bfloat16: Float32Array;
  float32: Float32Array;
  float64: Float64Array;
  float8_e4m3fn: Float32Array;
  float8_e5m2: Float32Array;
  float8_e4m3fnuz: Float32Array;
  float8_e5m2fnuz: Float32Array;
  float8_e8m0fnu: Float32Array;
  float4_e2m1fn: Float32Array;
  int4: Int8Array;
  uint4: Uint8Array;
  int2: Int8Array;
  uint2: Uint8Array;
}

/** A typed array that can hold tensor values. */
export type TypedArray = ValueArrays[DType];

interface TypedArrayClass {
  new (length: number): TypedArray;
  new (buffer: ArrayBufferLike, byteOffset: number, length: number): TypedArray;
  readonly BYTES_PER_ELEMENT: number;
  readonly name: string;
}

/** All that the library knows about a dtype. There is one object a dtype, so `===` compares them. */
export interface ElementType {
  /** Position in `ELEMENT_TYPES`, for tables that are indexed by dtype. */
  readonly id: number;
  readonly name: DType;
  readonly kind: "bool" | "int" | "uint" | "float";
  readonly bits: number;
  /** False for the types that can only be cast, copied, saved and printed. */
  readonly arithmetic: boolean;
  /** The typed array of the stored bits: the values themselves where JavaScript has the type, else unsigned codes. */
  readonly Stored: TypedArrayClass;
  /** The dtype whose typed array holds this one's values exactly. */
  readonly readAs: DType;
}

type Row = readonly [kind: ElementType["kind"], bits: number, Stored: TypedArrayClass, readAs?: DType];

const ROWS: Record<DType, Row> = {
  bool: ["bool", 8, Uint8Array, "uint8"],
  int8: ["int", 8, Int8Array],
  int16: ["int", 16, Int16Array],
  int32: ["int", 32, Int32Array],
  int64: ["int", 64, BigInt64Array],
  uint8: ["uint", 8, Uint8Array],
  uint16: ["uint", 16, Uint16Array],
  uint32: ["uint", 32, Uint32Array],
  uint64: ["uint", 64, BigUint64Array],
  float16: ["float", 16, Uint16Array, "float32"],
  bfloat16: ["float", 16, Uint16Array, "float32"],
  float32: ["float", 32, Float32Array],
  float64: ["float", 64, Float64Array],
  float8_e4m3fn: ["float", 8, Uint8Array, "float32"],
  float8_e5m2: ["float", 8, Uint8Array, "float32"],
  float8_e4m3fnuz: ["float", 8, Uint8Array, "float32"],
  float8_e5m2fnuz: ["float", 8, Uint8Array, "float32"],
  float8_e8m0fnu: ["float", 8, Uint8Array, "float32"],
  float4_e2m1fn: ["float", 4, Uint8Array, "float32"],
  int4: ["int", 4, Uint8Array, "int8"],
  uint4: ["uint", 4, Uint8Array, "uint8"],
  int2: ["int", 2, Uint8Array, "int8"],
  uint2: ["uint", 2, Uint8Array, "uint8"],
};

export const ELEMENT_TYPES: readonly ElementType[] = (Object.entries(ROWS) as [DType, Row][]).map(
  ([name, [kind, bits, Stored, readAs = name]], id) => {
    const arithmetic = bits >= (kind === "float" ? 16 : 8);
    return { id, name, kind, bits, arithmetic, Stored, readAs };
  },
);

const BY_NAME = new Map<unknown, ElementType>(ELEMENT_TYPES.map((type) => [type.name, type]));

/** The element types by name, for names that are known to be good. */
export const TYPES = Object.fromEntries(BY_NAME) as Readonly<Record<DType, ElementType>>;

/** The element type that a caller named. */
export function elementType(op: string, dtype: unknown): ElementType {
  const type = BY_NAME.get(dtype);
  if (type !== undefined) return type;
  throw new TensorError("DTYPE", `${op}: ${show(dtype)} is not a dtype; use one of ${Object.keys(ROWS).join(", ")}`);
}

export function isHalf(type: ElementType): boolean {
  return type.kind === "float" && type.bits === 16;
}

/** The precision of an arithmetic floating-point type, counting the hidden bit. */
export function significandBits(type: ElementType): number {
  return type.bits === 64 ? 53 : type.bits === 32 ? 24 : type.name === "float16" ? 11 : 8;
}

/** The bytes that `count` packed elements take. */
export function bytesFor(type: ElementType, count: number): number {
  return type.bits >= 8 ? count * (type.bits >> 3) : Math.ceil(count * (type.bits / 8));
}

/** The bytes that `count` elements of `dtype` take: ceil(count × bits / 8). */
export function storageBytes(dtype: DType, count: number): number {
  const type = elementType("storageBytes", dtype);
  if (!Number.isSafeInteger(count) || count < 0 || !Number.isSafeInteger(bytesFor(type, count))) {
    const problem = `the count must be a whole number whose bytes stay within 2^53 - 1, not ${show(count)}`;
    throw new TensorError("RANGE", `storageBytes: ${problem}`);
  }
  return bytesFor(type, count);
}

const BY_ARRAY_NAME = new Map<unknown, ElementType>([
  ...ELEMENT_TYPES.filter((type) => type.readAs === type.name).map((type) => [type.Stored.name, type] as const),
  ["Uint8ClampedArray", TYPES.uint8],
  ["Float16Array", TYPES.float16],
]);

/** The element type of a typed array, from any realm, or undefined for any other value. */
export function typeOfArray(value: unknown): ElementType | undefined {
  return ArrayBuffer.isView(value) ? BY_ARRAY_NAME.get(Reflect.get(value, Symbol.toStringTag)) : undefined;
}

const UNSIGNED = ELEMENT_TYPES.filter((type) => type.kind === "uint");

/** The unsigned type as wide as `type`, through which a copy keeps every bit, NaN payloads too. */
export function bitsOf(type: ElementType): ElementType {
  return UNSIGNED.find((unsigned) => unsigned.bits === type.bits) as ElementType;
}
