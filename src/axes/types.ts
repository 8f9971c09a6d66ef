/**
 * The parameter types that make a wrong axis a compile error. Each is a union of what is allowed and a sentence, so the
 * compiler's message reads as the complaint. A conditional type would do that too, but would refuse every call in a
 * function that is generic over its axes. Taking the union out of a tuple keeps the compiler from printing its alias instead.
 */

import type { DType, HalfDType } from "../core/dtype.js";
import type { Stream } from "../runtime/stream.js";
import type { Tensor } from "../tensor/tensor.js";
import type { Known } from "../tensor/types.js";
import type { Axis } from "./axis.js";
import type { Mapping } from "./mapping.js";

/** An axis `N` that is one of `A`. */
export type AxisOf<N extends string, A extends string> = [
  (Axis<N> & { readonly name: NoInfer<A> }) | `the tensor has no axis ${NoInfer<N>}`,
][0];

/** An axis `N` that is one of `A` and one of `B`. */
export type SharedAxis<N extends string, A extends string, B extends string> = [
  | (Axis<N> & { readonly name: NoInfer<A> } & { readonly name: NoInfer<B> })
  | `the left operand has no axis ${NoInfer<Exclude<N, A>>}`
  | `the right operand has no axis ${NoInfer<Exclude<N, B>>}`,
][0];

/** A mapping over `T` that has a place for each of `A`. */
export type Target<T extends string, A extends string> = [
  | (Mapping<T> & { readonly sizes: NoInfer<{ readonly [K in A]: number }> })
  | `target mapping drops axis ${NoInfer<Exclude<A, T>>}`,
][0];

/** A place for a shard in memory that the caller reserved. */
export interface Address {
  /** Contiguous, and on the shard's device. */
  buffer: Tensor<"uint8">;
  /** 0 by default. It must be aligned for the dtype. */
  byteOffset?: number;
}

/** How a tensor with the axes `A` is to lie over some devices. */
export interface Placement<C extends string, E extends string, A extends string> {
  /** What each device holds: it has one position a device. `1` by default. */
  chip?: Mapping<C>;
  /** The layout within each device. */
  element: Target<E, NoInfer<Exclude<A, C>>>;
  /** One a device, to put each shard's transfer in order with that stream's work. */
  streams?: readonly Stream[];
  /** One a device. Without it, each shard gets new memory. */
  at?: readonly Address[];
}

/** The dtypes that `D` may be contracted with: itself, and for float32 the half types too. */
export type FactorFor<D extends DType> = D | { [K in DType]: K extends "float32" ? HalfDType : never }[Known<D>];

/** Where a new tensor goes. */
export interface DeviceOptions {
  /** `"cpu"` by default. */
  device?: string;
}
