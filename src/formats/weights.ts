/** Weights: a checkpoint's tensors, loaded. */

import { TensorError } from "../core/errors.js";
import type { View } from "../ops/view.js";
import { Tensor } from "../tensor/tensor.js";
import { lookUp } from "./names.js";

/** Loaded tensors by name. It gives out new handles, so neither a `scope` nor a `dispose()` of one harms it. */
export class Weights implements Iterable<[string, Tensor]> {
  #views: Map<string, View> | undefined = new Map();

  /** @internal */
  views(op: string): Map<string, View> {
    if (this.#views !== undefined) return this.#views;
    throw new TensorError("DISPOSED", `${op}: the weights were disposed`);
  }

  /** @internal */
  add(name: string, view: View): void {
    view.storage.retain();
    this.views("add").set(name, view);
  }

  /** The number of tensors. */
  get size(): number {
    return this.views("size").size;
  }

  /** Whether there is a tensor of that name. */
  has(name: string): boolean {
    return this.views("has").has(name);
  }

  /** A new handle on a tensor. Throws, suggesting the nearest name, if there is none. */
  get(name: string): Tensor {
    return new Tensor(lookUp("get", this.views("get"), name));
  }

  /** Each name with a new handle on its tensor, in the checkpoint's order. */
  *[Symbol.iterator](): IterableIterator<[string, Tensor]> {
    for (const name of this.views("weights").keys()) yield [name, this.get(name)];
  }

  /** Lets go of every tensor. Handles that were given out stay usable. Disposing twice is harmless. */
  dispose(): void {
    for (const view of this.#views?.values() ?? []) view.storage.release();
    this.#views = undefined;
  }

  /** Disposes it at the end of a `using` block. */
  [Symbol.dispose](): void {
    this.dispose();
  }
}
