/**
 * The parameter types that make a wrong axis a compile error. Each is a union of what is allowed and a sentence, so the
 * compiler's message reads as the complaint. A conditional type would do that too, but would refuse every call in a
 * function that is generic over its axes.
 */

import type { DType, HalfDType } from "../core/dtype.js";
import type { Known } from "../tensor/types.js";
import type { Axis } from "./axis.js";
import type { Mapping } from "./mapping.js";

/** An axis `N` that is one of `A`. */
export type AxisOf<N extends string, A extends string> =
  | (Axis<N> & { readonly name: NoInfer<A> })
  | `the tensor has no axis ${NoInfer<N>}`;

/** An axis `N` that is one of `A` and one of `B`. */
export type SharedAxis<N extends string, A extends string, B extends string> =
  | (Axis<N> & { readonly name: NoInfer<A> } & { readonly name: NoInfer<B> })
  | `the left operand has no axis ${NoInfer<Exclude<N, A>>}`
  | `the right operand has no axis ${NoInfer<Exclude<N, B>>}`;

/** A mapping over `T` that has a place for each of `A`. */
export type Target<T extends string, A extends string> =
  | (Mapping<T> & { readonly sizes: NoInfer<{ readonly [K in A]: number }> })
  | `target mapping drops axis ${NoInfer<Exclude<A, T>>}`;

/** The dtypes that `D` may be contracted with: itself, and for float32 the half types too. */
export type FactorFor<D extends DType> = D | { [K in DType]: K extends "float32" ? HalfDType : never }[Known<D>];

/** Where a new tensor goes. */
export interface DeviceOptions {
  /** `"cpu"` by default. */
  device?: string;
}
