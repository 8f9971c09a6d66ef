/** The portable reductions. */

import type { Value } from "../../core/elements.js";
import type { ReduceOp } from "../../runtime/op-table.js";
import type { Kernels } from "../../runtime/provider.js";
import { sum } from "./sums.js";
import { open, walk } from "./walk.js";

/** The position of the first NaN, or else of the first value that no other beats. */
function best(values: readonly Value[], beats: (a: Value, b: Value) => boolean): number {
  const nan = values.findIndex((value) => Number.isNaN(value));
  return nan >= 0 ? nan : values.reduce<number>((top, value, index) => (beats(value, values[top]) ? index : top), 0);
}

function reduceValues(op: ReduceOp["name"], values: Value[], centre: number, divisor: number): Value {
  const floats = values as number[];
  const integers = typeof values[0] === "bigint" ? (values as bigint[]) : undefined;
  switch (op) {
    case "sum":
      return integers?.reduce((a, b) => a + b) ?? sum(floats);
    case "prod":
      return integers?.reduce((a, b) => BigInt.asIntN(64, a * b)) ?? floats.reduce((a, b) => a * b);
    case "mean":
      return sum(floats) / divisor;
    case "variance":
      return sum(floats.map((x) => (x - centre) ** 2)) / divisor;
    case "norm":
      return Math.sqrt(sum(floats.map((x) => x * x)));
    case "logSumExp": {
      const shift = Number.isFinite(centre) ? centre : 0;
      return shift + Math.log(sum(floats.map((x) => Math.exp(x - shift))));
    }
    case "max":
      return values[best(values, (a, b) => a > b)];
    case "min":
      return values[best(values, (a, b) => a < b)];
    case "argmax":
      return BigInt(best(values, (a, b) => a > b));
    case "argmin":
      return BigInt(best(values, (a, b) => a < b));
  }
}

export const reduce: Kernels["reduce"] = (op, plan, operands, divisor) => {
  const [out, input, centres] = operands.map((operand) => open(operand));
  walk(plan, 0, plan.keptRank, (kept) => {
    const values: Value[] = [];
    walk(plan, plan.keptRank, plan.shape.length, (offsets) => values.push(input.get(offsets[1])), kept);
    out.set(kept[0], reduceValues(op.name, values, Number(centres?.get(kept[2])), divisor));
  });
};
