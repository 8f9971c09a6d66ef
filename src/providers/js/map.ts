/** The portable elementwise kernel, which runs the op table's own definitions. */

import { bitsOf } from "../../core/dtype.js";
import type { Value } from "../../core/elements.js";
import type { Kernels } from "../../runtime/provider.js";
import { open, walk } from "./walk.js";

const exact = (x: number): number => x;

export const map: Kernels["map"] = (op, plan, operands) => {
  const [target, first] = operands;
  const copiesBits = op.name === "copy" && first.type === target.type && first.storage !== undefined;
  const [out, ...inputs] = operands.map((operand) => open(operand, copiesBits ? bitsOf(operand.type) : operand.type));
  const { float, int } = op;
  const round = first.type.bits === 64 ? exact : Math.fround;
  const isFloat = first.type.kind === "float" && !copiesBits;
  const compute = (values: Value[]): Value | boolean | undefined => {
    if (!isFloat) return int?.(...(values as [bigint, bigint, bigint]));
    const result = float?.(Number(values[0]), Number(values[1]), Number(values[2]), Number(values[3]), round);
    return typeof result === "number" ? round(result) : result;
  };
  walk(plan, 0, plan.shape.length, (offsets) => {
    const result = compute(inputs.map((input, n) => input.get(offsets[n + 1])));
    out.set(offsets[0], typeof result === "boolean" ? BigInt(result) : (result as Value));
  });
};
