/** The portable gather and scatter. */

import { bitsOf } from "../../core/dtype.js";
import { indexError } from "../../core/errors.js";
import type { Kernels } from "../../runtime/provider.js";
import { open, walk } from "./walk.js";

export const index: Kernels["index"] = (op, plan, operands) => {
  const out = open(operands[0], bitsOf(operands[0].type));
  const source = open(operands[1], bitsOf(operands[1].type));
  const indices = open(operands[2]);
  const last = plan.shape.length - 1;
  walk(plan, 0, last, (offsets) => {
    const position = indices.get(offsets[2]);
    if (position < 0 || position >= plan.shape[last]) throw indexError(op, position, plan.shape[last], plan.unsigned);
    const at = (operand: number): number => offsets[operand] + Number(position) * plan.strides[operand][last];
    out.set(at(0), source.get(at(1)));
  });
};
