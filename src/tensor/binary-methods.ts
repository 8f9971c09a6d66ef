/** The elementwise methods of `Tensor` that take more operands, which broadcast. */

import { isOptions } from "../core/arguments.js";
import type { DType } from "../core/dtype.js";
import { binary, clamp, maskedFill, pow, reversed } from "../ops/map.js";
import { MAP_OPS, type MapOp } from "../runtime/map-ops.js";
import { optionalView, outOf, viewOf, viewOrValue } from "./handle.js";
import type { Tensor } from "./tensor.js";
import type { Operand, OutOptions } from "./types.js";
import { TensorUnaryMethods } from "./unary-methods.js";

export abstract class TensorBinaryMethods<D extends DType> extends TensorUnaryMethods<D> {
  private runBinary<R extends DType>(op: MapOp, other: Operand<D>, options: OutOptions<R> | undefined): Tensor<R> {
    const { name } = op;
    const out = outOf(name, options);
    const result = binary(name, op, viewOf(name, this), viewOrValue(name, other), optionalView(name, out));
    return out ?? this.derive<R>(result);
  }

  private runReversed(name: string, op: MapOp, other: Operand<D>, options: OutOptions<D> | undefined): Tensor<D> {
    return this.writing(name, options, (x, out) => reversed(name, op, x, viewOrValue(name, other), out));
  }

  /** x + other. */
  add(other: Operand<D>, options?: OutOptions<D>): Tensor<D> {
    return this.runBinary(MAP_OPS.add, other, options);
  }

  /** x - other. */
  sub(other: Operand<D>, options?: OutOptions<D>): Tensor<D> {
    return this.runBinary(MAP_OPS.sub, other, options);
  }

  /** x × other. */
  mul(other: Operand<D>, options?: OutOptions<D>): Tensor<D> {
    return this.runBinary(MAP_OPS.mul, other, options);
  }

  /** x / other, for floats. Integers have `floorDiv` and `truncDiv`. */
  div(other: Operand<D>, options?: OutOptions<D>): Tensor<D> {
    return this.runBinary(MAP_OPS.div, other, options);
  }

  /** x to the power `other`. */
  pow(other: Operand<D>, options?: OutOptions<D>): Tensor<D> {
    return this.writing("pow", options, (x, out) => pow(x, viewOrValue("pow", other), out));
  }

  /** other - x. */
  rsub(other: Operand<D>, options?: OutOptions<D>): Tensor<D> {
    return this.runReversed("rsub", MAP_OPS.sub, other, options);
  }

  /** other / x. */
  rdiv(other: Operand<D>, options?: OutOptions<D>): Tensor<D> {
    return this.runReversed("rdiv", MAP_OPS.div, other, options);
  }

  /** `other` to the power x. */
  rpow(other: Operand<D>, options?: OutOptions<D>): Tensor<D> {
    return this.runReversed("rpow", MAP_OPS.pow, other, options);
  }

  /** The lesser of the two, or NaN if either is. */
  minimum(other: Operand<D>, options?: OutOptions<D>): Tensor<D> {
    return this.runBinary(MAP_OPS.minimum, other, options);
  }

  /** The greater of the two, or NaN if either is. */
  maximum(other: Operand<D>, options?: OutOptions<D>): Tensor<D> {
    return this.runBinary(MAP_OPS.maximum, other, options);
  }

  /** The quotient rounded down. An integer divided by zero gives 0. */
  floorDiv(other: Operand<D>, options?: OutOptions<D>): Tensor<D> {
    return this.runBinary(MAP_OPS.floorDiv, other, options);
  }

  /** The quotient rounded towards zero. An integer divided by zero gives 0. */
  truncDiv(other: Operand<D>, options?: OutOptions<D>): Tensor<D> {
    return this.runBinary(MAP_OPS.truncDiv, other, options);
  }

  /** What `floorDiv` leaves, which has the sign of `other`. */
  remainder(other: Operand<D>, options?: OutOptions<D>): Tensor<D> {
    return this.runBinary(MAP_OPS.remainder, other, options);
  }

  /** True where x = other. */
  eq(other: Operand<D>, options?: OutOptions<"bool">): Tensor<"bool"> {
    return this.runBinary(MAP_OPS.eq, other, options);
  }

  /** True where x ≠ other. */
  ne(other: Operand<D>, options?: OutOptions<"bool">): Tensor<"bool"> {
    return this.runBinary(MAP_OPS.ne, other, options);
  }

  /** True where x < other. */
  lt(other: Operand<D>, options?: OutOptions<"bool">): Tensor<"bool"> {
    return this.runBinary(MAP_OPS.lt, other, options);
  }

  /** True where x ≤ other. */
  le(other: Operand<D>, options?: OutOptions<"bool">): Tensor<"bool"> {
    return this.runBinary(MAP_OPS.le, other, options);
  }

  /** True where x > other. */
  gt(other: Operand<D>, options?: OutOptions<"bool">): Tensor<"bool"> {
    return this.runBinary(MAP_OPS.gt, other, options);
  }

  /** True where x ≥ other. */
  ge(other: Operand<D>, options?: OutOptions<"bool">): Tensor<"bool"> {
    return this.runBinary(MAP_OPS.ge, other, options);
  }

  /** Logical and of bool; bitwise and of integers. */
  and(other: Operand<D>, options?: OutOptions<D>): Tensor<D> {
    return this.runBinary(MAP_OPS.and, other, options);
  }

  /** Logical or of bool; bitwise or of integers. */
  or(other: Operand<D>, options?: OutOptions<D>): Tensor<D> {
    return this.runBinary(MAP_OPS.or, other, options);
  }

  /** Logical xor of bool; bitwise xor of integers. */
  xor(other: Operand<D>, options?: OutOptions<D>): Tensor<D> {
    return this.runBinary(MAP_OPS.xor, other, options);
  }

  /** The values limited to `min` and `max`, either of which may be left out. NaN stays NaN. */
  clamp(min?: Operand<D>, max?: Operand<D> | OutOptions<D>, options?: OutOptions<D>): Tensor<D> {
    if (isOptions(max) && options === undefined) return this.clamp(min, undefined, max as OutOptions<D>);
    return this.writing("clamp", options, (x, out) =>
      clamp(x, viewOrValue("clamp", min), viewOrValue("clamp", max), out),
    );
  }

  /** A copy with `value` wherever `mask` is true. */
  maskedFill(mask: Tensor<"bool">, value: Operand<D>, options?: OutOptions<D>): Tensor<D> {
    const op = "maskedFill";
    return this.writing(op, options, (x, out) => maskedFill(x, viewOf(op, mask), viewOrValue(op, value), out));
  }
}
