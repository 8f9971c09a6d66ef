// Copies and casts of the types narrower than a byte, which come only as contiguous runs that start on a byte.
#include <algorithm>

#include "../threads.h"
#include "cast.h"
#include "kernels.h"

namespace axten {
namespace {

// A whole number of bytes in every type, so that no two threads write one byte.
constexpr i64 kTile = 1024;

bool isSignedPacked(DType type) { return type == I4 || type == I2; }

// The byte-sized type that holds the same values.
DType unpackedType(DType type) { return type < I4 ? type : isSignedPacked(type) ? I8 : U8; }

void unpack(std::uint8_t* to, const std::uint8_t* from, DType type, i64 n) {
  const int bits = kBits[type], signBit = isSignedPacked(type) ? 1 << (bits - 1) : 0;
  for (i64 i = 0; i < n; i++) {
    const int code = from[i * bits / 8] >> (i * bits % 8) & ((1 << bits) - 1);
    to[i] = std::uint8_t((code ^ signBit) - signBit);
  }
}

void pack(std::uint8_t* to, DType type, const std::uint8_t* from, i64 n) {
  const int bits = kBits[type];
  std::fill_n(to, divideUp(n * bits, 8), 0);
  for (i64 i = 0; i < n; i++) to[i * bits / 8] |= (from[i] & ((1 << bits) - 1)) << (i * bits % 8);
}

// Floats saturate on the way to an integer; integers wrap, which packing does by itself.
void castForPacking(std::uint8_t* to, DType toType, const void* from, DType fromType, i64 n) {
  if (isFloat(toType) || !isFloat(fromType)) return castRun(to, unpackedType(toType), from, fromType, n);
  castRun(to, I8, from, fromType, n);
  const int least = isSignedPacked(toType) ? -(1 << (kBits[toType] - 1)) : 0;
  for (i64 i = 0; i < n; i++)
    to[i] = std::uint8_t(std::clamp<int>(std::int8_t(to[i]), least, least + (1 << kBits[toType]) - 1));
}

}  // namespace

void copyPacked(const Command& command) {
  const Operand &out = command.operands[0], &in = command.operands[1];
  const i64 count = command.shape[0];
  require(command.rank == 1 && (count == 1 || (out.strides[0] == 1 && in.strides[0] == 1)), "a packed copy is strided");
  parallelFor(divideUp(count, kTile), grainFor(kTile * 8), [&](i64 begin, i64 end) {
    std::uint8_t unpacked[kTile], cast[kTile];
    for (i64 first = begin * kTile; first < std::min(count, end * kTile); first += kTile) {
      const i64 n = std::min(kTile, count - first);
      auto* to = reinterpret_cast<std::uint8_t*>(out.data) + first / 8 * kBits[out.type];
      const auto* from = reinterpret_cast<const std::uint8_t*>(in.data) + first / 8 * kBits[in.type];
      if (kBits[in.type] < 8) {
        unpack(unpacked, from, in.type, n);
        from = unpacked;
      }
      if (kBits[out.type] < 8) {
        castForPacking(cast, out.type, from, unpackedType(in.type), n);
        pack(to, out.type, cast, n);
      } else {
        castRun(to, out.type, from, unpackedType(in.type), n);
      }
    }
  });
}

}  // namespace axten
