/** Named axes. */

import { checkInteger, isOptions } from "../core/arguments.js";
import { show, TensorError } from "../core/errors.js";

/** A name, which the compiler checks, and a size, which is checked at run time. Axes of one name are the same axis. */
export class Axis<N extends string = string> {
  /** The name. */
  readonly name: N;
  /** The number of coordinates. */
  readonly size: number;

  /** @internal */
  constructor(name: N, size: number) {
    this.name = name;
    this.size = checkInteger("axes", `the size of ${name}`, size, 1);
    Object.freeze(this);
  }

  /** The name. */
  toString(): string {
    return this.name;
  }
}

/** An axis for each entry: `const { H, X } = axes({ H: 8, X: 100 })`. */
export function axes<N extends string>(sizes: Readonly<Record<N, number>>): { readonly [K in N]: Axis<K> } {
  if (!isOptions(sizes)) {
    throw new TensorError("DTYPE", `axes: expected an object of sizes such as { H: 8 }, not ${show(sizes)}`);
  }
  const made = Object.entries<number>(sizes).map(([name, size]) => [name, new Axis(name, size)]);
  return Object.fromEntries(made);
}

/** @internal */
export function checkNamedAxis(op: string, axis: unknown): Axis {
  if (axis instanceof Axis) return axis;
  throw new TensorError("DTYPE", `${op}: expected an axis, not ${show(axis)}; make one with axes()`);
}

/**
 * Each axis once, in order of first appearance. Refuses one name with two sizes.
 * @internal
 */
export function unionOf(op: string, all: readonly Axis[]): Axis[] {
  const byName = new Map<string, Axis>();
  for (const axis of all) {
    const { size } = byName.get(axis.name) ?? axis;
    if (size !== axis.size) {
      throw new TensorError("SHAPE", `${op}: axis ${axis} has two sizes, ${size} and ${axis.size}; give it one`);
    }
    byName.set(axis.name, axis);
  }
  return [...byName.values()];
}
