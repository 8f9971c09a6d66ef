/** The plan of a matrix product. */

import type { Shape, Strides } from "../core/shape.js";
import { collapseAxes, type LoopPlan } from "./loop.js";

/**
 * Takes loops `batch..., m, n, k` with operands `out, a, b, bias?` and gives the same form, with at least one batch
 * loop. Where `b` is the same for every batch and the rows of the others follow on, batches become more rows, so that
 * one large product replaces many small ones.
 */
export function planMatmul(shape: Shape, strides: readonly Strides[]): LoopPlan {
  const m = shape.length - 3;
  const plan = collapseAxes(
    shape.slice(0, m + 1),
    strides.map((list) => list.slice(0, m + 1)),
  );
  // Collapsing drops a single row, and then leaves last a batch loop, which can serve as rows only if it leaves `b` be.
  const lacksRows = plan.strides[2][plan.shape.length - 1] !== 0;
  const lacksBatch = plan.shape.length === 1 && !lacksRows;
  const complete = (list: number[], unit: number, n: number, k: number): void => {
    if (lacksRows) list.push(unit);
    if (lacksBatch) list.unshift(unit);
    list.push(n, k);
  };
  complete(plan.shape, 1, shape[m + 1], shape[m + 2]);
  for (let n = 0; n < strides.length; n++) complete(plan.strides[n], 0, strides[n][m + 1], strides[n][m + 2]);
  return plan;
}
