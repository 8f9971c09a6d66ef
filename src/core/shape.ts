/** Arithmetic on shapes and strides. */

import { show, TensorError } from "./errors.js";

/** The size of each axis. */
export type Shape = readonly number[];
/** The step, in elements, of each axis. */
export type Strides = readonly number[];

export const MAX_RANK = 16;

export function numelOf(shape: Shape): number {
  let count = 1;
  for (let axis = 0; axis < shape.length; axis++) count *= shape[axis];
  return count;
}

export function sameNumbers(a: readonly number[], b: readonly number[]): boolean {
  if (a === b) return true;
  if (a.length !== b.length) return false;
  for (let axis = 0; axis < a.length; axis++) if (a[axis] !== b[axis]) return false;
  return true;
}

/** Row-major strides. An empty axis counts as size 1, which keeps every stride positive. */
export function rowMajorStrides(shape: Shape): number[] {
  const strides = shape.slice();
  for (let axis = shape.length - 1, step = 1; axis >= 0; axis--) {
    strides[axis] = step;
    step *= shape[axis] || 1;
  }
  return strides;
}

/** Whether the elements lie in row-major order with no gaps. Size-1 axes are ignored, and an empty shape always does. */
export function isRowMajor(shape: Shape, strides: Strides): boolean {
  for (let axis = shape.length - 1, step = 1; axis >= 0; axis--) {
    if (shape[axis] !== 1 && strides[axis] !== step) return shape.includes(0);
    step *= shape[axis];
  }
  return true;
}

/** The elements from the first to the last, gaps included. */
export function extentOf(shape: Shape, strides: Strides): number {
  if (shape.includes(0)) return 0;
  return shape.reduce((extent, size, axis) => extent + (size - 1) * strides[axis], 1);
}

/** A copy of `list` with one entry replaced. */
export function withEntry(list: readonly number[], index: number, value: number): number[] {
  const copy = list.slice();
  copy[index] = value;
  return copy;
}

/** A copy of `list` without one entry. */
export function withoutEntry(list: readonly number[], index: number): number[] {
  return list.filter((_, position) => position !== index);
}

export function checkRank(op: string, rank: number): void {
  if (rank > MAX_RANK) throw new TensorError("SHAPE", `${op}: rank ${rank} is over the limit of ${MAX_RANK}`);
}

/** Refuses a shape of whole numbers that is past the limits on rank or on size. */
export function checkLimits(op: string, shape: Shape, bits: number): void {
  checkRank(op, shape.length);
  let size = Math.max(1, bits / 8);
  for (let axis = 0; axis < shape.length; axis++) size *= shape[axis] || 1;
  if (size > Number.MAX_SAFE_INTEGER) {
    throw new TensorError("SHAPE", `${op}: the size of shape ${show(shape)} overflows the limit of 2^53 - 1 bytes`);
  }
}
