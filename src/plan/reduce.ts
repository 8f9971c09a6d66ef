/** The plan of a reduction. */

import type { Shape, Strides } from "../core/shape.js";
import { collapseAxes, followMemory, type LoopPlan, nestLoops, pickAxes } from "./loop.js";

/** Loops that the output keeps, then loops that are reduced; at least one of each. */
export interface ReducePlan extends LoopPlan {
  readonly keptRank: number;
}

/**
 * `strides[1]` is the input's. The reduced loops follow its memory, unless `inOrder` says that positions among them are
 * part of the result.
 */
export function planReduce(
  shape: Shape,
  strides: readonly Strides[],
  reducedAxes: readonly number[],
  inOrder: boolean,
): ReducePlan {
  const whole = { shape, strides };
  const kept: number[] = [];
  const reduced: number[] = [];
  for (let axis = 0; axis < shape.length; axis++) (reducedAxes.includes(axis) ? reduced : kept).push(axis);
  const picked = pickAxes(whole, reduced);
  const inner = inOrder ? collapseAxes(picked.shape, picked.strides) : followMemory(picked, 1);
  const plan = nestLoops(pickAxes(whole, kept), inner);
  return { shape: plan.shape, strides: plan.strides, keptRank: plan.shape.length - inner.shape.length };
}
