/** Reading and writing by a tensor of indices. Every index is checked, by the kernel. */

import { checkAxis } from "../core/arguments.js";
import { TYPES } from "../core/dtype.js";
import { TensorError } from "../core/errors.js";
import { type Shape, type Strides, withEntry } from "../core/shape.js";
import { nestLoops } from "../plan/loop.js";
import type { IndexOp } from "../runtime/provider.js";
import { requireAlike, requireSameDevice } from "./checks.js";
import { cast, clone } from "./copy.js";
import { allocate, refusePacked, tidy, type View } from "./view.js";

/** Checks what the three ops share, and gives the indices in a type that `run` takes. */
function usableIndices(op: IndexOp, x: View, axis: number, indices: View): View {
  x.device.kernelsFor(op);
  requireSameDevice(op, x, indices);
  if (x.type.bits < 8) refusePacked(op, x.type);
  const { kind, arithmetic } = indices.type;
  if (!arithmetic || (kind !== "int" && kind !== "uint")) {
    const remedy = 'make them with { dtype: "int64" }, or cast them';
    throw new TensorError("DTYPE", `${op}: the indices must be integers, not ${indices}; ${remedy}`);
  }
  if (x.shape[axis] === 0 && indices.numel > 0) {
    throw new TensorError("RANGE", `${op}: every index is out of range, for axis ${axis} of ${x} is empty`);
  }
  return indices.type === TYPES.int32 || indices.type === TYPES.uint64 ? indices : cast(op, indices, TYPES.int64);
}

/** `strides` walks `shape` for the output, the source and the indices. The index moves along `axis` of `x`. */
function run(op: IndexOp, operands: readonly View[], shape: Shape, strides: Strides[], x: View, axis: number): void {
  if (shape.includes(0)) {
    // With nothing to move, the indices are still checked, by looking them up in a stand-in for the axis.
    if (operands[2].numel > 0)
      indexSelect(allocate(op, x.device, TYPES.uint8, []).arranged(op, [x.shape[axis]], [0]), 0, operands[2], op);
    return;
  }
  const steps = op === "scatter" ? [[operands[0].strides[axis]], [0], [0]] : [[0], [x.strides[axis]], [0]];
  const plan = nestLoops({ shape, strides }, { shape: [x.shape[axis]], strides: steps });
  const kernels = x.device.kernelsFor(op);
  const { type, storage, byteOffset } = operands[2];
  if (type !== TYPES.uint64) kernels.index(op, plan, operands);
  else
    kernels.index(op, { ...plan, unsigned: true }, [
      operands[0],
      operands[1],
      { type: TYPES.int64, storage, byteOffset },
    ]);
}

/** The axes of `indices` take the place of `axis`. */
export function indexSelect(x: View, axis: unknown, given: View, op: IndexOp = "indexSelect"): View {
  const along = checkAxis(op, axis, x.shape.length);
  return tidy(() => {
    const indices = usableIndices(op, x, along, given);
    const zeros = (list: readonly number[]): number[] => list.map(() => 0);
    const out = allocate(op, x.device, x.type, x.shape.toSpliced(along, 1, ...indices.shape));
    const sourceStrides = x.strides.toSpliced(along, 1, ...zeros(indices.shape));
    const indexStrides = zeros(x.shape).toSpliced(along, 1, ...indices.strides);
    run(op, [out, x, indices], out.shape, [out.strides, sourceStrides, indexStrides], x, along);
    return out;
  });
}

/** The indices need the rank of `x`, and may be no longer than it on any axis but `except`. */
function requireWithin(op: IndexOp, indices: View, x: View, except?: number): void {
  const fits = indices.shape.every((size, axis) => axis === except || size <= x.shape[axis]);
  if (fits && indices.shape.length === x.shape.length) return;
  const which = except === undefined ? "any axis" : `any axis but ${except}`;
  throw new TensorError("SHAPE", `${op}: indices ${indices} need the rank of ${x}, and may not be longer on ${which}`);
}

export function gather(x: View, axis: unknown, given: View, op: IndexOp = "gather"): View {
  const along = checkAxis(op, axis, x.shape.length);
  requireWithin(op, given, x, along);
  return tidy(() => {
    const indices = usableIndices(op, x, along, given);
    const out = allocate(op, x.device, x.type, indices.shape);
    run(op, [out, x, indices], out.shape, [out.strides, withEntry(x.strides, along, 0), indices.strides], x, along);
    return out;
  });
}

export function scatter(x: View, axis: unknown, given: View, source: View): View {
  const op = "scatter";
  const along = checkAxis(op, axis, x.shape.length);
  requireAlike(op, x, source);
  requireWithin(op, given, x, along);
  requireWithin(op, given, source);
  return tidy(() => {
    const indices = usableIndices(op, x, along, given);
    const out = clone(op, x);
    const strides = [withEntry(out.strides, along, 0), source.strides, indices.strides];
    run(op, [out, source, indices], indices.shape, strides, x, along);
    return out;
  });
}
