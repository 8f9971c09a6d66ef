// Elementary functions over vectors of float and double. The fitted polynomials are weighted minimax fits (Lawson's
// iteration) on the stated intervals; the others are Taylor series. Coefficients run from the constant term up.
#pragma once

#include <math.h>

#include "vec.h"

namespace axten::AXTEN_ISA {

template <class V>
constexpr int kMantissaBits = kIsSingle<V> ? 23 : 52;
template <class V>
constexpr int kExponentBias = kIsSingle<V> ? 127 : 1023;
// Adding this to a small value leaves that value, rounded to an integer, in the low bits.
template <class V>
constexpr Lane<V> kRounder = kIsSingle<V> ? 0x1.8p23 : 0x1.8p52;
// ln 2 in two parts. The first is short, so that its product with an exponent is exact.
template <class V>
constexpr Lane<V> kLn2High = kIsSingle<V> ? 0x1.63p-1 : 0x1.62e42feep-1;
template <class V>
constexpr Lane<V> kLn2Low = kIsSingle<V> ? -0x1.bd0106p-13 : 0x1.a39ef35793c76p-33;

template <class V>
AXTEN_INLINE V constant(double value) {
  return splat<V>(Lane<V>(value));
}

template <class V, class... More>
AXTEN_INLINE V polynomial(V x, double first, More... more) {
  if constexpr (sizeof...(more) == 0) return constant<V>(first);
  else return mulAdd(polynomial(x, more...), x, constant<V>(first));
}

template <class V>
AXTEN_INLINE V abs(V x) {
  if constexpr (kIsFloat<V>) return (V)((Bits<V>)x & ~(Bits<V>)constant<V>(-0.0));
  else return x < V{} ? -x : x;
}

// `magnitude`, which must not be negative, with the sign of `x`.
template <class V>
AXTEN_INLINE V withSignOf(V magnitude, V x) {
  return (V)((Bits<V>)magnitude | ((Bits<V>)x & (Bits<V>)constant<V>(-0.0)));
}

// These two keep NaN.
template <class V>
AXTEN_INLINE V atMost(V x, double limit) {
  return constant<V>(limit) < x ? constant<V>(limit) : x;
}

template <class V>
AXTEN_INLINE V atLeast(V x, double limit) {
  return constant<V>(limit) > x ? constant<V>(limit) : x;
}

template <class V>
AXTEN_INLINE V roundEven(V x) {
  const V whole = constant<V>(kIsSingle<V> ? 0x1p23 : 0x1p52);
  return abs(x) < whole ? withSignOf((abs(x) + whole) - whole, x) : x;
}

template <class V>
AXTEN_INLINE V floor(V x) {
  const V nearest = roundEven(x);
  return nearest > x ? nearest - 1 : nearest;
}

template <class V>
AXTEN_INLINE V trunc(V x) {
  return withSignOf(floor(abs(x)), x);
}

template <class V>
AXTEN_INLINE V sqrt(V x) {
#if defined(__AVX512F__)
  if constexpr (kIsSingle<V>) return _mm512_sqrt_ps(x);
  else return _mm512_sqrt_pd(x);
#elif defined(__AVX2__)
  if constexpr (kIsSingle<V>) return _mm256_sqrt_ps(x);
  else return _mm256_sqrt_pd(x);
#else
  return lanewise([](Lane<V> lane) { return kIsSingle<V> ? __builtin_sqrtf(lane) : __builtin_sqrt(lane); }, x);
#endif
}

// x × 2ⁿ for a whole n. Without an instruction for it, two factors let the result be subnormal or overflow.
template <class V>
AXTEN_INLINE V scaled(V x, V n) {
#ifdef __AVX512F__
  if constexpr (kIsSingle<V>) return _mm512_scalef_ps(x, n);
  else return _mm512_scalef_pd(x, n);
#else
  const V biased = constant<V>(kRounder<V> + kExponentBias<V>);
  const V first = mulAdd(n, constant<V>(0.5), biased);
  const V second = (n - (first - biased)) + biased;
  return x * (V)((Bits<V>)first << kMantissaBits<V>)*(V)((Bits<V>)second << kMantissaBits<V>);
#endif
}

// Splits eˣ into 2ⁿ × (1 + result).
template <class V>
AXTEN_INLINE V splitExp(V x, V& n) {
  n = mulAdd(x, constant<V>(1.4426950408889634), splat<V>(kRounder<V>)) - kRounder<V>;
  const V r = mulAdd(n, splat<V>(-kLn2Low<V>), mulAdd(n, splat<V>(-kLn2High<V>), x));
  // (eʳ - 1 - r) / r² for |r| ≤ ln 2 / 2.
  if constexpr (kIsSingle<V>) {
    return mulAdd(r * r, polynomial(r, 0.5, 0.166665405, 0.0416662751, 0.00836700776, 0.00139471477), r);
  } else {
    const V rest = polynomial(r, 1 / 2., 1 / 6., 1 / 24., 1 / 120., 1 / 720., 1 / 5040., 1 / 40320., 1 / 362880.,
                              1 / 3628800., 1 / 39916800., 1 / 479001600., 1 / 6227020800.);
    return mulAdd(r * r, rest, r);
  }
}

// Past these, eˣ is infinite and zero.
template <class V>
constexpr double kExpHighest = kIsSingle<V> ? 89 : 710;
template <class V>
constexpr double kExpLowest = kIsSingle<V> ? -104 : -746;

// eˣ where x is known not to be large.
template <class V>
AXTEN_INLINE V expOfNonPositive(V x) {
  V n;
  const V fraction = splitExp(atLeast(x, kExpLowest<V>), n);
  return scaled(fraction + 1, n);
}

template <class V>
AXTEN_INLINE V exp(V x) {
  return expOfNonPositive(atMost(x, kExpHighest<V>));
}

template <class V>
AXTEN_INLINE V expm1(V x) {
  V n;
  const V fraction = splitExp(atLeast(atMost(x, kExpHighest<V>), -40), n);
  // Half of 2ⁿ, which stays finite for as long as the result does.
  const V half = scaled(constant<V>(0.5), n);
  const V result = mulAdd(half, fraction, half - Lane<V>(0.5)) * 2;
  return abs(x) < Lane<V>(0x1p-60) ? x : result;
}

template <class V>
AXTEN_INLINE V log(V x) {
  const auto subnormal = x < Lane<V>(kIsSingle<V> ? 0x1p-126 : 0x1p-1022);
  // x = 2ᵏ × (1 + f), with 1 + f from √½ to √2.
  const Bits<V> bits = (Bits<V>)(subnormal ? x * Lane<V>(0x1p54) : x);
  const Bits<V> exponent = (bits - (Bits<V>)constant<V>(0.7071067811865476)) >> kMantissaBits<V>;
  const V f = (V)(bits - (exponent << kMantissaBits<V>)) - 1;
  const V whole = (V)(exponent + (Bits<V>)splat<V>(kRounder<V>)) - kRounder<V>;
  const V k = subnormal ? whole - 54 : whole;
  // log(1 + f) = 2 atanh(s) = f - s × (f - series), where s = f / (2 + f).
  const V s = f / (f + 2), z = s * s;
  V series;
  if constexpr (kIsSingle<V>) series = polynomial(z, 2 / 3., 2 / 5., 2 / 7., 2 / 9.);
  else series = polynomial(z, 2 / 3., 2 / 5., 2 / 7., 2 / 9., 2 / 11., 2 / 13., 2 / 15., 2 / 17., 2 / 19., 2 / 21.);
  const V result = mulAdd(k, splat<V>(kLn2High<V>), f - mulAdd(s, mulAdd(-z, series, f), k * -kLn2Low<V>));
  const V unusual = x == 0 ? constant<V>(-INFINITY) : constant<V>(NAN);
  return x > 0 ? (x < Lane<V>(INFINITY) ? result : x) : unusual;
}

template <class V>
AXTEN_INLINE V log1p(V x) {
  const V u = x + 1;
  // What rounding took from 1 + x goes back in, to first order.
  const V correction = (x - (u - 1)) / u;
  return u == 1 ? x : log(u) + (correction == correction ? correction : V{});
}

template <class V>
AXTEN_INLINE V tanh(V x) {
  V n;
  const V fraction = splitExp(atMost(abs(x), 20) * 2, n);
  const V power = scaled(constant<V>(1), n);
  const V grown = mulAdd(power, fraction, power - 1);
  return withSignOf(grown / (grown + 2), x);
}

template <class V>
AXTEN_INLINE V sigmoid(V x) {
  const V small = expOfNonPositive(-abs(x));
  return (x < 0 ? small : constant<V>(1)) / (small + 1);
}

template <class V>
AXTEN_INLINE V erf(V x) {
  if constexpr (kIsSingle<V>) {
    const V a = atMost(abs(x), 4);
    // erf(a) / a - 1 in a², for a up to 1; then log erfc(a) in a - 1, for a up to 4.
    const V inner = polynomial(a * a, 0.128379166, -0.376126271, 0.112836002, -0.0268544446, 0.00518953545,
                               -0.000802084227, 7.88912283e-05);
    const V outer = polynomial(a - 1, -1.84960552, -2.63896682, -0.843118336, -0.0415006884, 0.00989089223,
                               -0.00182616346, 0.000185574071);
    return withSignOf(a < 1 ? mulAdd(a, inner, a) : 1 - expOfNonPositive(outer), x);
  } else {
    return lanewise([](double lane) { return ::erf(lane); }, x);
  }
}

// The standard normal distribution function, which keeps its relative accuracy in the lower tail.
template <class V>
AXTEN_INLINE V normalCdf(V x) {
  if constexpr (kIsSingle<V>) {
    const V a = atMost(abs(x), 14.5);
    const V t = 1 / mulAdd(a, constant<V>(0.35), constant<V>(1));
    // Φ(-a) × exp(a² / 2) / t in t, for a up to 14.5.
    const V ratio = polynomial(t, 0.139621307, 0.139863515, 0.119821288, 0.105552502, -0.0232123522, 0.159319694,
                               -0.255839003, 0.144030919, -0.0291578857);
    V n;
    const V fraction = splitExp(a * a * -0.5f, n), factor = t * ratio;
    const V tail = scaled(mulAdd(factor, fraction, factor), n);
    return x < 0 ? tail : 1 - tail;
  } else {
    return lanewise([](double lane) { return ::erfc(lane * -0.7071067811865476) / 2; }, x);
  }
}

}  // namespace axten::AXTEN_ISA
