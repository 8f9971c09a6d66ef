/** Sums of doubles that do not drift, shared by the portable kernels. */

const PLAIN_RUN = 64;

/** Adds halves pairwise, so that the error grows with the logarithm of the length. */
export function sum(values: readonly number[], from = 0, to = values.length): number {
  if (to - from > PLAIN_RUN) {
    const middle = Math.floor((from + to) / 2);
    return sum(values, from, middle) + sum(values, middle, to);
  }
  let total = 0;
  for (let index = from; index < to; index++) total += values[index];
  return total;
}

export function dot(a: readonly number[], b: readonly number[]): number {
  return sum(a.map((x, index) => x * b[index]));
}

/** The greatest value, or NaN if there is one. */
export function greatest(values: readonly number[]): number {
  return values.reduce((a, b) => Math.max(a, b), -Infinity);
}

export function softmax(values: readonly number[]): number[] {
  const top = greatest(values);
  const weights = values.map((x) => Math.exp(x - top));
  const total = sum(weights);
  return weights.map((weight) => weight / total);
}
