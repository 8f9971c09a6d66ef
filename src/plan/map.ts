/** The plan of an elementwise op. */

import type { Shape, Strides } from "../core/shape.js";
import { followMemory, type LoopPlan, pickAxes } from "./loop.js";

/** A row this long fills a cache line, and a block this large outweighs the cost of starting it. */
const WHOLE_ROW = 16;
const WHOLE_BLOCK = 1024;

/** The third last loop, if the last two make only a small block and it would make a larger one, as between tilings. */
function longerRows({ shape }: LoopPlan): number | undefined {
  const [outer, rows, columns] = shape.slice(-3);
  return columns >= WHOLE_ROW && rows * columns < WHOLE_BLOCK && outer > rows ? shape.length - 3 : undefined;
}

/**
 * Loops in the order of the output's memory. If an input is transposed, the axis along which it is contiguous becomes
 * the second last, so that a kernel which works on blocks of the last two loops reads and writes whole cache lines.
 */
export function planMap(shape: Shape, strides: readonly Strides[]): LoopPlan {
  const plan = followMemory({ shape, strides }, 0);
  const last = plan.shape.length - 1;
  if (last < 2) return plan;
  const across = plan.strides.find((list) => list[last] > 1 && list.includes(1))?.indexOf(1) ?? longerRows(plan);
  if (across === undefined || across >= last - 1) return plan;
  const others = [...plan.shape.keys()].filter((axis) => axis !== across && axis !== last);
  return pickAxes(plan, [...others, across, last]);
}
