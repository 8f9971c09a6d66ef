/** TensorLike: what another tensor type implements to be used where ours is. */

import { type DType, storageBytes } from "../core/dtype.js";
import { numelOf, type Shape } from "../core/shape.js";
import type { Tensor } from "./tensor.js";

/** The least that a tensor offers. `Tensor` implements it; another type can extend `TensorLikeBase`. */
export interface TensorLike {
  readonly shape: Shape;
  readonly dtype: DType;
  readonly device: string;
  readonly isContiguous: boolean;
  /** The half-open box from `start` to `end`, with one entry an axis. */
  view(start: readonly number[], end: readonly number[]): TensorLike;
  reshape(shape: Shape): TensorLike;
  to(device: string): TensorLike;
  cast(dtype: DType): TensorLike;
  /** The values as a `Tensor` on the cpu. */
  toCpu(): Tensor;
  readonly numel: number;
  readonly ndim: number;
  readonly isScalar: boolean;
  readonly byteLength: number;
  toFloat32Array(): Float32Array;
  toUint32Array(): Uint32Array;
  argmaxLastRow(): number;
}

/** Provides the parts of `TensorLike` that follow from the rest. Its readers go through `toCpu`. */
export abstract class TensorLikeBase implements TensorLike {
  abstract readonly shape: Shape;
  abstract readonly dtype: DType;
  abstract readonly device: string;
  abstract readonly isContiguous: boolean;
  abstract view(start: readonly number[], end: readonly number[]): TensorLike;
  abstract reshape(shape: Shape): TensorLike;
  abstract to(device: string): TensorLike;
  abstract cast(dtype: DType): TensorLike;
  abstract toCpu(): Tensor;

  /** The number of elements. */
  get numel(): number {
    return numelOf(this.shape);
  }

  /** The number of axes. */
  get ndim(): number {
    return this.shape.length;
  }

  /** Whether it has no axes. */
  get isScalar(): boolean {
    return this.shape.length === 0;
  }

  /** The bytes that its elements take. */
  get byteLength(): number {
    return storageBytes(this.dtype, this.numel);
  }

  /** The values as float32, in row-major order. */
  toFloat32Array(): Float32Array {
    return this.toCpu().toFloat32Array();
  }

  /** The values in row-major order. Throws on one that is not a uint32. */
  toUint32Array(): Uint32Array {
    return this.toCpu().toUint32Array();
  }

  /** The position of the greatest value in the last row. Throws on more than one batch. */
  argmaxLastRow(): number {
    return this.toCpu().argmaxLastRow();
  }
}
