/** The error function in double precision, which JavaScript's Math lacks. */

/** Where the continued fraction takes over from the power series. For erfc that is early, as 1 - erf(x) cancels. */
const ERF_CROSSOVER = 1.5;
const ERFC_CROSSOVER = 0.7;

/** erf(x) = 2/√π · e^(-x²) · Σ 2ⁿ x^(2n+1) / (2n+1)!!, whose terms all have one sign. */
function series(x: number): number {
  let sum = x;
  for (let n = 1, term = x; Math.abs(term) > Math.abs(sum) * 1e-17; n++) {
    term *= (2 * x * x) / (2 * n + 1);
    sum += term;
  }
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}

/** Laplace's continued fraction for erfc(x), x > 0. The depth that it needs falls as 1 / x². */
function tail(x: number): number {
  let denominator = x;
  for (let n = Math.ceil(10 + 220 / (x * x)); n >= 1; n--) denominator = x + n / 2 / denominator;
  return Math.exp(-x * x) / Math.sqrt(Math.PI) / denominator;
}

export function erf(x: number): number {
  return Math.abs(x) < ERF_CROSSOVER ? series(x) : Math.sign(x) * (1 - tail(Math.abs(x)));
}

/** 1 - erf(x), without the cancellation for large x. */
export function erfc(x: number): number {
  return x < ERFC_CROSSOVER ? 1 - erf(x) : tail(x);
}
