// Ranges and random values. src/providers/js/generate.ts defines them.
#include <algorithm>
#include <cmath>

#include "../threads.h"
#include "cast.h"
#include "kernels.h"

namespace axten {
namespace {

using u32 = std::uint32_t;
using u64 = std::uint64_t;

// Even, so that a tile starts on a pair.
constexpr i64 kTile = 512;

// Philox4x32-10, as two 64-bit draws.
void philox(u64 key, u64 counter, u64 draws[2]) {
  u32 a = u32(counter), b = u32(counter >> 32), c = 0, d = 0, low = u32(key), high = u32(key >> 32);
  for (int round = 0; round < 10; round++, low += 0x9e3779b9, high += 0xbb67ae85) {
    const u64 first = u64{0xd2511f53} * a, second = u64{0xcd9e8d57} * c;
    a = u32(second >> 32) ^ b ^ low;
    b = u32(second);
    c = u32(first >> 32) ^ d ^ high;
    d = u32(first);
  }
  draws[0] = u64{a} << 32 | b;
  draws[1] = u64{c} << 32 | d;
}

double fraction(u64 draw, int bits) { return double(i64(draw >> (64 - bits) << (53 - bits))) * 0x1p-53; }

// Writes whole pairs, so `out` needs room for an even count.
void fillRandom(double* out, i64 n, Sequence kind, DType type, u64 key, u64 counter) {
  const int bits = type == F64 ? 53 : type == F32 ? 24 : type == F16 ? 11 : 8;
  for (i64 i = 0; i < n; i += 2) {
    u64 draws[2];
    philox(key, counter++, draws);
    if (kind == Sequence::uniform) {
      out[i] = fraction(draws[0], bits);
      out[i + 1] = fraction(draws[1], bits);
    } else {
      const double radius = std::sqrt(-2 * std::log(1 - fraction(draws[0], 53)));
      const double angle = 6.283185307179586 * fraction(draws[1], 53);
      out[i] = radius * std::cos(angle);
      out[i + 1] = radius * std::sin(angle);
    }
  }
}

template <class T>
T valueOf(const Operand& immediate) {
  require(sizeOf(immediate.type) == sizeof(T), "a sequence's parameter has the wrong type");
  return *reinterpret_cast<const T*>(immediate.data);
}

template <class T>
void fillRange(T* out, i64 first, i64 n, T start, T step) {
  for (i64 i = 0; i < n; i++) out[i] = start + T(first + i) * step;
}

}  // namespace

void runGenerate(const Command& command) {
  const Sequence kind = Sequence(command.op);
  const Operand &out = command.operands[0], &a = command.operands[1], &b = command.operands[2];
  require(kind < Sequence::count && command.rank == 1 && command.operandCount == 3 && out.strides[0] == 1,
          "unknown sequence");
  const i64 count = command.shape[0];
  const DType made = kind == Sequence::arange && !isFloat(out.type) ? I64 : F64;
  parallelFor(divideUp(count, kTile), grainFor(kTile * (kind == Sequence::arange ? 4 : 64)), [&](i64 begin, i64 end) {
    union {
      double reals[kTile];
      i64 integers[kTile];
    } tile;
    for (i64 first = begin * kTile; first < std::min(count, end * kTile); first += kTile) {
      const i64 n = std::min(kTile, count - first);
      if (kind != Sequence::arange)
        fillRandom(tile.reals, n, kind, out.type, valueOf<u64>(a), valueOf<u64>(b) + first / 2);
      else if (made == F64) fillRange(tile.reals, first, n, valueOf<double>(a), valueOf<double>(b));
      else fillRange(tile.integers, first, n, valueOf<i64>(a), valueOf<i64>(b));
      castRun(out.data + first * sizeOf(out.type), out.type, &tile, made, n);
    }
  });
}

}  // namespace axten
