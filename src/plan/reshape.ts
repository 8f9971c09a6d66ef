/** Finds the strides with which a reshape needs no copy. */

import { rowMajorStrides, type Shape, type Strides } from "../core/shape.js";
import { collapseAxes } from "./loop.js";

/**
 * Strides that give the elements of a non-empty tensor the shape `target` in the same order, or undefined if none do.
 * They exist when every gapless run of the tensor splits into whole axes of the target.
 */
export function reshapedStrides(shape: Shape, strides: Strides, target: Shape): Strides | undefined {
  const runs = collapseAxes(shape, [strides]);
  const result = rowMajorStrides(target);
  let run = runs.shape.length - 1;
  let covered = 1;
  for (let axis = target.length - 1; axis >= 0; axis--) {
    if (target[axis] === 1) continue;
    if (covered === runs.shape[run]) {
      run--;
      covered = 1;
    }
    result[axis] = runs.strides[0][run] * covered;
    covered *= target[axis];
    if (runs.shape[run] % covered !== 0) return undefined;
  }
  return result;
}
