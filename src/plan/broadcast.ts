/** Broadcasting, by NumPy's rules. */

import { type Shape, type Strides, sameNumbers } from "../core/shape.js";

/** The shape that both shapes broadcast to, or undefined if there is none. */
export function broadcastShapes(a: Shape, b: Shape): Shape | undefined {
  if (sameNumbers(a, b)) return a;
  const shape = (a.length >= b.length ? a : b).slice();
  const shorter = a.length >= b.length ? b : a;
  for (let from = 0, axis = shape.length - shorter.length; from < shorter.length; from++, axis++) {
    if (shape[axis] === 1) shape[axis] = shorter[from];
    else if (shorter[from] !== 1 && shorter[from] !== shape[axis]) return undefined;
  }
  return shape;
}

/** Whether `shape` broadcasts to exactly `target`. */
export function broadcastsTo(shape: Shape, target: Shape): boolean {
  const added = target.length - shape.length;
  return added >= 0 && shape.every((size, axis) => size === 1 || size === target[axis + added]);
}

/** The strides that walk an operand over `target`, which its shape broadcasts to. */
export function broadcastStrides(shape: Shape, strides: Strides, target: Shape): number[] {
  const added = target.length - shape.length;
  return target.map((_, axis) => (axis < added || shape[axis - added] === 1 ? 0 : strides[axis - added]));
}
