/** The plan of an elementwise op. */

import type { Shape, Strides } from "../core/shape.js";
import { followMemory, type LoopPlan, pickAxes } from "./loop.js";

/**
 * Loops in the order of the output's memory. If an input is transposed, the axis along which it is contiguous becomes
 * the second last, so that a kernel which works on blocks of the last two loops reads and writes whole cache lines.
 */
export function planMap(shape: Shape, strides: readonly Strides[]): LoopPlan {
  const plan = followMemory({ shape, strides }, 0);
  const last = plan.shape.length - 1;
  if (last < 2) return plan;
  const across = plan.strides.find((list) => list[last] > 1 && list.includes(1))?.indexOf(1);
  if (across === undefined || across >= last - 1) return plan;
  const others = [...plan.shape.keys()].filter((axis) => axis !== across && axis !== last);
  return pickAxes(plan, [...others, across, last]);
}
