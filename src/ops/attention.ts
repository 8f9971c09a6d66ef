/** Scaled dot-product attention. */

import { TYPES } from "../core/dtype.js";
import { show, TensorError } from "../core/errors.js";
import type { Strides } from "../core/shape.js";
import { broadcastShapes, broadcastStrides, broadcastsTo } from "../plan/broadcast.js";
import { nestLoops } from "../plan/loop.js";
import { requireAlike, requireKind, requireRank, requireSameDevice } from "./checks.js";
import { fill } from "./copy.js";
import { allocate, type View } from "./view.js";

const OP = "attention";

function refuse(q: View, k: View, v: View, problem: string): never {
  throw new TensorError("SHAPE", `${OP}: q ${q}, k ${k} and v ${v} do not match: ${problem}`);
}

/** The last three sizes of `[..., heads, length, size]`. A matrix is one head. */
function lastThree({ shape }: View): readonly number[] {
  return shape.length === 2 ? [1, shape[0], shape[1]] : shape.slice(-3);
}

function checkMask(q: View, mask: View, scores: readonly number[]): void {
  if (mask.type === TYPES.bool) requireSameDevice(OP, q, mask);
  else requireAlike(OP, q, mask);
  if (!broadcastsTo(mask.shape, scores)) {
    throw new TensorError("SHAPE", `${OP}: the mask ${mask} cannot be broadcast to the scores, ${show(scores)}`);
  }
}

export function attention(q: View, k: View, v: View, mask: View | undefined, causal: boolean, scale?: number): View {
  requireKind(OP, q, "float");
  for (const operand of [q, k, v]) {
    requireAlike(OP, q, operand);
    requireRank(OP, "each of q, k and v", operand, 2);
  }
  const kernels = q.device.kernelsFor(OP);
  const [heads, queries, size] = lastThree(q);
  const [keyHeads, keys, keySize] = lastThree(k);
  const [valueHeads, values, valueSize] = lastThree(v);
  if (size !== keySize || size === 0) refuse(q, k, v, "q and k need one positive last size");
  if (keyHeads !== valueHeads || keys !== values) refuse(q, k, v, "k and v need the same heads and length");
  if (heads !== keyHeads && heads % keyHeads !== 0) refuse(q, k, v, "the key heads must divide the query heads");
  const keyBatch = broadcastShapes(k.shape.slice(0, -3), v.shape.slice(0, -3));
  const batch = keyBatch && broadcastShapes(q.shape.slice(0, -3), keyBatch);
  if (batch === undefined) refuse(q, k, v, "their batch axes cannot be broadcast together");
  const leading = Math.max(q.shape.length, k.shape.length, v.shape.length) > 2 ? [...batch, heads] : [];
  if (mask !== undefined) checkMask(q, mask, [...leading, queries, keys]);

  const out = allocate(OP, q.device, q.type, [...leading, queries, valueSize]);
  if (out.numel === 0 || keys === 0) return fill(OP, out, 0);
  const operands = mask === undefined ? [out, q, k, v] : [out, q, k, v, mask];
  const group = heads / keyHeads;
  // With one query, the heads that share a key head become its rows, so that the keys and values are read once.
  const folds = queries === 1;
  const outer: Strides[] = [];
  const inner: Strides[] = [];
  const full = [...batch, heads, queries, keys];
  for (const [n, operand] of operands.entries()) {
    const strides = broadcastStrides(operand.shape, operand.strides, full);
    const [head, row, column] = strides.splice(-3);
    const isKey = n === 2 || n === 3;
    const query = folds ? head : row;
    outer.push([...strides, isKey ? head : head * group, isKey ? 0 : head]);
    const loops = [
      [query, 0, 0, column],
      [query, 0, column, 0],
      [0, row, column, 0],
      [0, row, 0, column],
      [query, column, 0, 0],
    ];
    inner.push(loops[n]);
  }
  const plan = nestLoops(
    { shape: [...batch, keyHeads, folds ? 1 : group], strides: outer },
    { shape: [folds ? group : queries, keys, size, valueSize], strides: inner },
  );
  kernels.attention(plan, operands, scale ?? 1 / Math.sqrt(size), causal && !folds);
  return out;
}
