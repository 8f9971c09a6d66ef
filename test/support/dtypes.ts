/** The dtypes, by kind. */

export const HALVES = ["float16", "bfloat16"];
export const FLOATS = ["float32", "float64", ...HALVES];
export const INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"];
export const NUMERIC = [...FLOATS, ...INTEGERS];
export const INTEGRAL = [...INTEGERS, "bool"];
export const ARITHMETIC = [...NUMERIC, "bool"];
export const FLOAT8 = ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"];
export const PACKED = ["float4_e2m1fn", "int4", "uint4", "int2", "uint2"];
export const ALL = [...ARITHMETIC, ...FLOAT8, ...PACKED];
