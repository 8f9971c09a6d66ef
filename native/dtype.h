// The element types, and the few compute types that the kernels widen them to.
#pragma once

#include <cstdint>

namespace axten {

using i64 = std::int64_t;

// The bytes in a cache line.
constexpr int kLine = 64;

// X(enumerator, name, bits, compute type)
#define AXTEN_DTYPES(X)                \
  X(Bool, "bool", 8, I32)              \
  X(I8, "int8", 8, I32)                \
  X(I16, "int16", 16, I32)             \
  X(I32, "int32", 32, I32)             \
  X(I64, "int64", 64, I64)             \
  X(U8, "uint8", 8, I32)               \
  X(U16, "uint16", 16, I32)            \
  X(U32, "uint32", 32, I64)            \
  X(U64, "uint64", 64, U64)            \
  X(F16, "float16", 16, F32)           \
  X(BF16, "bfloat16", 16, F32)         \
  X(F32, "float32", 32, F32)           \
  X(F64, "float64", 64, F64)           \
  X(E4M3, "float8_e4m3fn", 8, F32)     \
  X(E5M2, "float8_e5m2", 8, F32)       \
  X(E4M3UZ, "float8_e4m3fnuz", 8, F32) \
  X(E5M2UZ, "float8_e5m2fnuz", 8, F32) \
  X(E8M0, "float8_e8m0fnu", 8, F32)    \
  X(E2M1, "float4_e2m1fn", 4, F32)     \
  X(I4, "int4", 4, I32)                \
  X(U4, "uint4", 4, I32)               \
  X(I2, "int2", 2, I32)                \
  X(U2, "uint2", 2, I32)

#define AXTEN_ENUMERATOR(id, ...) id,
enum DType : int { AXTEN_DTYPES(AXTEN_ENUMERATOR) kDTypeCount };

constexpr int kArithmeticCount = F64 + 1;

#define AXTEN_BITS(id, name, bits, compute) bits,
constexpr int kBits[] = {AXTEN_DTYPES(AXTEN_BITS)};

#define AXTEN_COMPUTE(id, name, bits, compute) compute,
constexpr DType kComputeType[] = {AXTEN_DTYPES(AXTEN_COMPUTE)};

// These are static because they are also compiled for each instruction set, and must not be shared between them.

// A packed type counts as one byte, which is what it is unpacked to.
static constexpr int sizeOf(DType type) { return (kBits[type] + 7) / 8; }
static constexpr bool isFloat(DType type) { return type >= F16 && type <= E2M1; }
// The 64-bit type in which reductions of a type accumulate.
static constexpr DType accumulatorOf(DType type) { return isFloat(type) ? F64 : type == U64 ? U64 : I64; }

}  // namespace axten
