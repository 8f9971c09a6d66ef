/** The types that the signatures of `Tensor` share. */

import type { DType, FloatDType, HalfDType } from "../core/dtype.js";
import type { Scalar } from "../ops/constant.js";
import type { Tensor } from "./tensor.js";

/** The dtypes that `D` stands for: itself, or all of them for a plain `Tensor`. */
export type Known<D extends DType> = Extract<DType, D>;

/** The JavaScript type of one element. */
export type ScalarOf<D extends DType> = D extends "bool" ? boolean : D extends "int64" | "uint64" ? bigint : number;

/** A value, or arrays of values nested to any depth. */
export type Nested<T> = T | Nested<T>[];

/** The dtype of a sum or a product: floats keep theirs, and the others give int64. */
export type SumOf<D extends DType> = D extends FloatDType ? D : "int64";

/** The dtypes of the weights that an input of dtype `D` may meet. */
export type WeightFor<D extends DType> = D extends "float32" ? D | HalfDType : D;

/** The second operand of an elementwise op. A scalar takes the tensor's dtype. */
export type Operand<D extends DType> = Tensor<D> | Scalar;

/** Where an op writes. */
export interface OutOptions<D extends DType> {
  /** The tensor to write and return, in place of a new one. It may be an input. */
  out?: Tensor<D>;
}

/** One axis or several. */
export type Axes = number | readonly number[];

/** The shape of a reduction's result. */
export interface ReduceOptions {
  /** Keeps each reduced axis, with size 1. */
  keepDims?: boolean;
}

/** Sorted values, and where each was along the axis. */
export interface Sorted<D extends DType> {
  values: Tensor<D>;
  indices: Tensor<"int64">;
}

/** The dtype and device of a new tensor. */
export interface CreateOptions<D extends DType> {
  dtype?: D;
  /** `"cpu"` by default. */
  device?: string;
}
