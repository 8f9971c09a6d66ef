/** Plans and runs an elementwise kernel whose operands have been checked. */

import { sameNumbers } from "../core/shape.js";
import { broadcastStrides } from "../plan/broadcast.js";
import type { LoopPlan } from "../plan/loop.js";
import { planMap } from "../plan/map.js";
import type { MapOp } from "../runtime/map-ops.js";
import type { Constant } from "./constant.js";
import type { View } from "./view.js";

export type Operand = View | Constant;

const MOVES = [1];
const STAYS = [0];

/** The one-loop plan of the commonest case, where every operand is contiguous and whole or is a single value. */
function densePlan(count: number, operands: readonly Operand[]): LoopPlan | undefined {
  for (let n = 0; n < operands.length; n++) {
    const operand = operands[n];
    if (operand.storage === undefined) continue;
    if (!operand.contiguous || (operand.numel !== count && operand.numel !== 1)) return undefined;
  }
  const strides = operands.map((operand) => (operand.storage !== undefined && operand.numel === count ? MOVES : STAYS));
  return { shape: [count], strides };
}

/** `operands` starts with `out`, to whose shape the rest broadcast. */
export function dispatchMap(name: string, op: MapOp, out: View, operands: readonly Operand[]): void {
  const kernels = out.storage.device.kernelsFor(name);
  if (out.numel === 0) return;
  const plan =
    densePlan(out.numel, operands) ??
    planMap(
      out.shape,
      operands.map(({ shape, strides }) =>
        sameNumbers(shape, out.shape) ? strides : broadcastStrides(shape, strides, out.shape),
      ),
    );
  kernels.map(op, plan, operands);
}
