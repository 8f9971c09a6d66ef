/** What the language models share: their interface, and attention over a cache of keys and values. */

import { attention, empty, type Tensor } from "axten";

export interface Decoder {
  readonly contextLength: number;
  /** Reads more tokens, after those that `cache` holds, and gives the logits for the next one. */
  forward(ids: Tensor, cache: KvCache): Tensor;
}

/** Half-precision weights are read as they are, and everything else is float32. */
export function activationType(weight: Tensor): "float32" | "float64" {
  return weight.dtype === "float64" ? "float64" : "float32";
}

/** `[length, heads × size]` as `[heads, length, size]`. */
export function splitHeads(x: Tensor, heads: number): Tensor {
  return x.reshape([x.shape[0], heads, -1]).transpose(0, 1);
}

export class KvCache {
  /** The tokens that have been read. A model adds to it at the end of `forward`. */
  length = 0;
  readonly #layers: [keys: Tensor, values: Tensor][] = [];

  constructor(readonly capacity: number) {}

  /** Stores a layer's new keys and values, and attends over all so far. Gives `[length, heads × size]`. */
  attend(layer: number, q: Tensor, k: Tensor, v: Tensor): Tensor {
    const [heads, length, size] = k.shape;
    const store = (): Tensor => empty([heads, this.capacity, size], { dtype: k.dtype, device: k.device }).keep();
    this.#layers[layer] ??= [store(), store()];
    const [keys, values] = this.#layers[layer].map((stored) => stored.slice(1, 0, this.length + length));
    keys.slice(1, this.length).copyFrom(k);
    values.slice(1, this.length).copyFrom(v);
    return attention(q, keys, values, { causal: true }).transpose(0, 1).reshape([length, -1]);
  }

  [Symbol.dispose](): void {
    for (const stored of this.#layers.flat()) stored.dispose();
  }
}
