/** The format's names for dtypes, and how tensors that it cannot name are stored. */

import type { DType } from "../core/dtype.js";

/** Each code's width in bits, and our dtype where we have it. */
export const CODES = new Map<unknown, readonly [bits: number, dtype?: DType]>([
  ["BOOL", [8, "bool"]],
  ["I8", [8, "int8"]],
  ["I16", [16, "int16"]],
  ["I32", [32, "int32"]],
  ["I64", [64, "int64"]],
  ["U8", [8, "uint8"]],
  ["U16", [16, "uint16"]],
  ["U32", [32, "uint32"]],
  ["U64", [64, "uint64"]],
  ["F16", [16, "float16"]],
  ["BF16", [16, "bfloat16"]],
  ["F32", [32, "float32"]],
  ["F64", [64, "float64"]],
  ["F8_E4M3", [8, "float8_e4m3fn"]],
  ["F8_E5M2", [8, "float8_e5m2"]],
  ["F8_E4M3FNUZ", [8, "float8_e4m3fnuz"]],
  ["F8_E5M2FNUZ", [8, "float8_e5m2fnuz"]],
  ["F8_E8M0", [8, "float8_e8m0fnu"]],
  ["F4", [4, "float4_e2m1fn"]],
  ["F6_E2M3", [6]],
  ["F6_E3M2", [6]],
  ["C64", [64]],
]);

export const METADATA_KEY = "__metadata__";

/**
 * The format has no sub-byte integers, and PyTorch's reader refuses float4 rows that end inside a byte. Such a tensor is
 * stored as its packed bytes, a vector of U8 that any reader opens. This metadata entry, JSON of
 * `{ [name]: { dtype, shape } }`, restores it.
 */
export const PACKED_KEY = "axten.packed";

/** The reference reader's limit. */
export const MAX_HEADER_BYTES = 100_000_000;

/** The header's length comes first, in this many bytes. */
export const LENGTH_BYTES = 8;
