/** The error function in double precision, which JavaScript's Math lacks. */

/** Below this the power series is the more accurate; above it, the continued fraction. */
const CROSSOVER = 1.5;
const FRACTION_DEPTH = 100;

/** erf(x) = 2/√π · e^(-x²) · Σ 2ⁿ x^(2n+1) / (2n+1)!!, whose terms all have one sign. */
function series(x: number): number {
  let sum = x;
  for (let n = 1, term = x; Math.abs(term) > Math.abs(sum) * 1e-17; n++) {
    term *= (2 * x * x) / (2 * n + 1);
    sum += term;
  }
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}

/** Laplace's continued fraction for erfc(x), x > 0. */
function tail(x: number): number {
  let denominator = x;
  for (let n = FRACTION_DEPTH; n >= 1; n--) denominator = x + n / 2 / denominator;
  return Math.exp(-x * x) / Math.sqrt(Math.PI) / denominator;
}

export function erf(x: number): number {
  return Math.abs(x) < CROSSOVER ? series(x) : Math.sign(x) * (1 - tail(Math.abs(x)));
}

/** 1 - erf(x), without the cancellation for large x. */
export function erfc(x: number): number {
  return x < CROSSOVER ? 1 - erf(x) : tail(x);
}
