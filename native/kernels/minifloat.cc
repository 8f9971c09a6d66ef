#include "minifloat.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace axten {
namespace {

// src/core/minifloat.ts describes the fields.
struct Format {
  int mantissaBits, bias;
  std::uint32_t sign, largest, overflow, nan;
};

// In the order of DType, from E4M3.
constexpr Format kFormats[] = {
    {3, 7, 0x80, 0x7e, 0x7f, 0x7f},  {2, 15, 0x80, 0x7b, 0x7c, 0x7e}, {3, 8, 0x80, 0x7f, 0x80, 0x80},
    {2, 16, 0x80, 0x7f, 0x80, 0x80}, {0, 127, 0, 0xfe, 0xff, 0xff},   {1, 1, 0x8, 0x7, 0x7, 0x8},
};

float decode(const Format& format, std::uint32_t code) {
  if (code == format.nan && format.overflow == format.nan) return NAN;
  if (format.sign == 0) return std::ldexp(1.0f, int(code) - format.bias);
  const float direction = code & format.sign ? -1.0f : 1.0f;
  const std::uint32_t magnitude = code & (format.sign - 1);
  if (magnitude > format.largest) {
    return magnitude == format.overflow && format.overflow != format.nan ? direction * INFINITY : NAN;
  }
  const int exponent = std::max(1, int(magnitude >> format.mantissaBits));
  const int significand = int(magnitude) - ((exponent - 1) << format.mantissaBits);
  return direction * std::ldexp(float(significand), exponent - format.bias - format.mantissaBits);
}

std::uint32_t bitsOf(float x) {
  std::uint32_t bits;
  std::memcpy(&bits, &x, sizeof bits);
  return bits;
}

// A bare exponent. A tie goes up, for the significand that it leaves is the odd one.
std::uint32_t encodeExponent(const Format& format, float x) {
  if (!(x > 0)) return format.nan;
  return x < 0x1.8p-127f ? 0 : std::min((bitsOf(x) + (1 << 22)) >> 23, format.overflow);
}

struct Tables {
  float values[E2M1 - E4M3 + 1][256];

  Tables() {
    for (int type = 0; type <= E2M1 - E4M3; type++) {
      for (int code = 0; code < 256; code++) values[type][code] = decode(kFormats[type], code);
    }
  }
};

}  // namespace

void decodeMinifloats(float* to, const std::uint8_t* from, DType type, i64 n) {
  static const Tables tables;
  const float* values = tables.values[type - E4M3];
  for (i64 i = 0; i < n; i++) to[i] = values[from[i]];
}

void encodeMinifloats(std::uint8_t* to, DType type, const float* from, i64 n) {
  const Format format = kFormats[type - E4M3];
  if (format.sign == 0) {
    for (i64 i = 0; i < n; i++) to[i] = std::uint8_t(encodeExponent(format, from[i]));
    return;
  }
  const int dropped = 23 - format.mantissaBits;
  const float leastNormal = std::ldexp(1.0f, 1 - format.bias);
  // In a sum with this the last place is worth the least subnormal, so the addition does the rounding.
  const float rounder = std::ldexp(leastNormal, dropped);
  for (i64 i = 0; i < n; i++) {
    const float magnitude = std::fabs(from[i]);
    const std::uint32_t bits = bitsOf(magnitude) - ((127 - format.bias) << 23);
    const std::uint32_t normal = (bits + (1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
    const std::uint32_t rounded = magnitude < leastNormal ? bitsOf(magnitude + rounder) - bitsOf(rounder) : normal;
    const std::uint32_t code = rounded > format.largest ? format.overflow : rounded;
    const bool negative = std::signbit(from[i]) && (code != 0 || format.overflow != format.sign);
    to[i] = std::uint8_t(std::isnan(magnitude) ? format.nan : negative ? code | format.sign : code);
  }
}

}  // namespace axten
