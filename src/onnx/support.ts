/** What the operators share: errors, the reading of control inputs, and small steps over tensors. */

import { checkAxes, checkAxis } from "../core/arguments.js";
import { TensorDesc } from "../core/desc.js";
import { type DType, isHalf, TYPES } from "../core/dtype.js";
import { show, TensorError, type TensorErrorCode } from "../core/errors.js";
import { numelOf, type Shape, sameNumbers } from "../core/shape.js";
import { requireAlike, requireKind, requireRank } from "../ops/checks.js";
import type { View } from "../ops/view.js";
import { broadcastsTo } from "../plan/broadcast.js";
import type { Accepts } from "../runtime/op-table.js";
import { scope } from "../runtime/scope.js";
import { arange } from "../tensor/create.js";
import { tensor } from "../tensor/from-data.js";
import { where } from "../tensor/functions.js";
import { viewOf } from "../tensor/handle.js";
import { Tensor } from "../tensor/tensor.js";

/** Stands for the operator in messages, until `define` puts its name there. */
export const OP = "onnx";

export function fail(code: TensorErrorCode, problem: string): never {
  throw new TensorError(code, `${OP}: ${problem}`);
}

/** The view behind a tensor, which in a message reads `float32[2, 3]`. */
export const raw = (x: Tensor): View => viewOf(OP, x);

export const axisOf = (x: Tensor, axis: number): number => checkAxis(OP, axis, x.ndim);
export const axesOf = (x: Tensor, axes: readonly number[]): number[] => checkAxes(OP, axes, x.ndim);
export const isFloat = (x: Tensor): boolean => raw(x).type.kind === "float";

/** The integers from `start`, short of `end`. */
export function range(start: number, end: number): number[] {
  return Array.from({ length: end - start }, (_, n) => start + n);
}

/** Refuses a dtype outside `rule`, and any of `others` that differs from it. Returns `x`. */
export function ofKind(rule: Accepts, x: Tensor, ...others: (Tensor | undefined)[]): Tensor {
  requireKind(OP, raw(x), rule);
  for (const other of others) if (other !== undefined) requireAlike(OP, raw(x), raw(other));
  return x;
}

/** Refuses fewer axes than `least`, and gives the shape. */
export function atLeastRank(name: string, x: Tensor, least: number): Shape {
  requireRank(OP, name, raw(x), least);
  return x.shape;
}

/** Refuses any other shape. A word stands for any size, and names it in the message. */
export function shaped(name: string, x: Tensor, pattern: readonly (number | string)[]): Tensor {
  const sizes = pattern.map((size, axis) => (typeof size === "string" ? x.shape[axis] : size));
  if (sameNumbers(sizes, x.shape)) return x;
  return fail("SHAPE", `${name} must have shape [${pattern.join(", ")}], not ${raw(x)}`);
}

/** Refuses a tensor that does not broadcast to `shape`, or would enlarge it. */
export function within(name: string, x: Tensor, shape: Shape): Tensor {
  return broadcastsTo(x.shape, shape) ? x : fail("SHAPE", `${name}, ${raw(x)}, cannot be broadcast to ${show(shape)}`);
}

/** A tensor of one element, with no axes. */
export function single(name: string, x: Tensor): Tensor {
  return x.numel === 1 ? x.reshape([]) : fail("SHAPE", `${name} must be a single value, not ${raw(x)}`);
}

/** Refuses a list that does not have `length` entries. */
export function sized<T extends { length: number }>(name: string, list: T, length: number): T {
  return list.length === length ? list : fail("SHAPE", `${name} needs ${length} entries, not ${show(list)}`);
}

/** Refuses a tensor that does not hold integers, and gives it as int64. */
export function asIndices(name: string, x: Tensor): Tensor {
  if (isFloat(x) || x.dtype === "bool") fail("DTYPE", `${name} must hold integers, not ${raw(x)}; use int64`);
  return x.cast("int64");
}

/** The most inputs, and the most entries of a control input. Far more would exhaust the JavaScript heap. */
export const LONGEST_LIST = 2 ** 20;

/** Reads back a short list that decides the shape of the work. */
export function readNumbers(name: string, x: Tensor): number[] {
  if (x.ndim > 1) fail("SHAPE", `${name} must be a list, not ${raw(x)}`);
  if (x.numel > LONGEST_LIST) fail("SHAPE", `${name}, ${raw(x)}, is over the limit of ${LONGEST_LIST} entries`);
  return Array.from<number | bigint, number>(x.toTypedArray(), Number);
}

export const readInts = (name: string, x: Tensor): number[] => readNumbers(name, asIndices(name, x));
export const readInt = (name: string, x: Tensor): number => readInts(name, single(name, x))[0];

/** A half type as float32, so that a result of several steps is rounded once. */
export function wide(x: Tensor): Tensor {
  return isHalf(raw(x).type) ? x.cast("float32") : x;
}

/** `steps` on floats, at float32 precision or better. */
export function widely(x: Tensor, steps: (x: Tensor) => Tensor): Tensor {
  return steps(wide(ofKind("float", x))).cast(x.dtype);
}

/** 0, 1, 2 and so on as int64, on the device of `like`. */
export function iota(like: Tensor, length: number): Tensor {
  return arange(0, length, { dtype: "int64", device: like.device });
}

/** A list of numbers that follow from shapes and attributes, on the device of `like`. */
export function table(like: Tensor, values: ArrayLike<number>, dtype: DType = like.dtype): Tensor {
  return tensor(Float64Array.from(values), { dtype, device: like.device });
}

/** A vector, shaped to broadcast along one axis of a tensor of rank `rank`. */
export function along(vector: Tensor, axis: number, rank: number): Tensor {
  return vector.reshape([vector.numel, ...Array<number>(rank - axis - 1).fill(1)]);
}

/** `x` as a matrix whose columns are the axes from `axis` on. */
export function asMatrix(x: Tensor, axis: number): Tensor {
  return x.reshape([numelOf(x.shape.slice(0, axis)), numelOf(x.shape.slice(axis))]);
}

/** Indices into an axis of `size`, with the negative ones counted from its end. Those out of range stay so. */
export function fromEnd(indices: Tensor, size: number): Tensor {
  const given = asIndices("the indices", indices);
  return where(given.lt(0).and(given.ge(-size)), given.add(size), given);
}

/** The same bits as another dtype of the same width. */
export function reinterpret(x: Tensor, dtype: DType): Tensor {
  if (TYPES[dtype].bits !== raw(x).type.bits) fail("DTYPE", `${raw(x)} and ${dtype} differ in width`);
  return x.contiguous().withDesc(new TensorDesc(dtype, x.shape));
}

/** A step over the view behind a tensor. */
export function onView(x: Tensor, step: (view: View) => View): Tensor {
  return new Tensor(step(raw(x)));
}

/** The running result of an associative step along an axis, in log₂ n passes. */
export function scan(
  x: Tensor,
  axis: number,
  step: (earlier: Tensor, later: Tensor, distance: number) => Tensor,
): Tensor {
  const running = x.clone();
  for (let distance = 1; distance < x.shape[axis]; distance *= 2) {
    const later = running.slice(axis, distance);
    scope(() => later.copyFrom(step(running.slice(axis, 0, -distance), later, distance)));
  }
  return running;
}
