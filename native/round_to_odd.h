// Rounding to odd: truncating, and setting the last bit if anything was lost. Rounding that result to nearest in a
// narrower type gives what rounding the original would have, so a cast can pass through float32 and still round once.
#pragma once

#include <cstdint>
#include <cstring>

namespace axten {

// These are static because they are also compiled for each instruction set.

static inline float roundToOdd(double x) {
  const float nearest = float(x);
  std::uint32_t bits;
  std::memcpy(&bits, &nearest, sizeof bits);
  const bool inexact = nearest < x || nearest > x;
  bits = (bits - (__builtin_fabs(nearest) > __builtin_fabs(x))) | inexact;
  float odd;
  std::memcpy(&odd, &bits, sizeof odd);
  return odd;
}

static inline float roundToOdd(std::uint64_t x) {
  constexpr std::uint64_t kLowBits = 0x7ff;
  const bool fitsDouble = x >> 53 == 0;
  return roundToOdd(double(fitsDouble || (x & kLowBits) == 0 ? x : (x & ~kLowBits) | (kLowBits + 1)));
}

static inline float roundToOdd(std::int64_t x) {
  return x < 0 ? -roundToOdd(0 - std::uint64_t(x)) : roundToOdd(std::uint64_t(x));
}

static inline float roundToOdd(std::int32_t x) { return roundToOdd(double(x)); }

}  // namespace axten
