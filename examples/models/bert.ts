/** A BERT encoder with mean pooling, as sentence-transformers uses it. */

import { attention, loadSafetensors, scope, type Tensor, tensor } from "axten";
import { readJson } from "../hub.js";

interface BertConfig {
  model_type: string;
  num_hidden_layers: number;
  num_attention_heads: number;
  layer_norm_eps: number;
  max_position_embeddings: number;
}

/** Takes each sentence's token ids, and gives `[sentences, size]` with rows of length 1. */
export type Embedder = (sentences: readonly (readonly number[])[]) => Tensor<"float32">;

export async function loadEmbedder(folder: string, device?: string): Promise<Embedder> {
  const config = await readJson<BertConfig>(folder, "config.json");
  if (config.model_type !== "bert") throw new Error(`this example runs the model type bert, not ${config.model_type}`);
  using weights = await loadSafetensors(folder, { device, dtype: "float32" });
  const pair = (name: string): Tensor[] => [weights.get(`${name}.weight`), weights.get(`${name}.bias`)];
  const norm = (name: string) => {
    const [weight, bias] = pair(`${name}.LayerNorm`);
    return (x: Tensor): Tensor => x.layerNorm(weight, bias, { eps: config.layer_norm_eps });
  };
  const dense = (name: string) => {
    const [weight, bias] = pair(name);
    return (x: Tensor): Tensor => x.linear(weight, bias);
  };

  const layers = Array.from({ length: config.num_hidden_layers }, (_, index) => {
    const layer = `encoder.layer.${index}`;
    const projections = ["query", "key", "value"].map((name) => dense(`${layer}.attention.self.${name}`));
    const [merge, up, down] = ["attention.output", "intermediate", "output"].map((name) =>
      dense(`${layer}.${name}.dense`),
    );
    const [norm1, norm2] = ["attention.output", "output"].map((name) => norm(`${layer}.${name}`));
    return (input: Tensor, mask: Tensor<"bool">): Tensor => {
      const split = [...input.shape.slice(0, 2), config.num_attention_heads, -1];
      const [q, k, v] = projections.map((project) => project(input).reshape(split).transpose(1, 2));
      const x = norm1(input.add(merge(attention(q, k, v, { mask }).transpose(1, 2).reshape(input.shape))));
      return norm2(x.add(down(up(x).gelu())));
    };
  });
  const tables = ["word", "position", "token_type"].map((name) => weights.get(`embeddings.${name}_embeddings.weight`));
  const [words, positions, types] = tables;
  const firstNorm = norm("embeddings");

  return (sentences) =>
    scope(() => {
      const length = Math.max(...sentences.map((ids) => ids.length));
      if (length > config.max_position_embeddings) {
        throw new Error(`a sentence has ${length} tokens, and the limit is ${config.max_position_embeddings}`);
      }
      const padded = sentences.map((ids) => Array.from({ length }, (_, position) => ids[position] ?? -1));
      const ids = tensor(padded, { dtype: "int64", device });
      const present = ids.ge(0);
      const mask = present.unsqueeze(1).unsqueeze(1);
      let x = firstNorm(
        words
          .indexSelect(0, ids.relu())
          .add(types.select(0, 0))
          .add(positions.slice(0, 0, length)),
      );
      for (const layer of layers) x = scope(() => layer(x, mask));
      // The mean has the direction of the sum.
      const pooled = x.mul(present.cast("float32").unsqueeze(2)).sum(1);
      return pooled.div(pooled.norm(1, { keepDims: true }));
    });
}
