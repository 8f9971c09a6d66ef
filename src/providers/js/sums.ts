/** Sums of doubles that do not drift, shared by the portable kernels. */

/** A sum that keeps what each addition rounds away. */
export class RunningSum {
  private total = 0;
  private lost = 0;

  add(x: number): void {
    const { total } = this;
    this.total += x;
    if (!Number.isFinite(this.total)) return;
    this.lost += Math.abs(total) >= Math.abs(x) ? total - this.total + x : x - this.total + total;
  }

  get value(): number {
    return this.total + this.lost;
  }
}

export function sum(values: readonly number[]): number {
  const total = new RunningSum();
  for (const value of values) total.add(value);
  return total.value;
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
