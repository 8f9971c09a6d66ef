/** Compiled, never run: what `axten/axes` accepts. What it refuses is in test/types-refused. */

import type { Tensor, TensorView } from "axten";
import { type Axis, axes, MappedTensor, type Mapping, m, type ShardedTensor } from "axten/axes";
import { exactly } from "./exactly.js";

declare const size: number;
declare const view: TensorView;
declare const plain: Tensor;
const { B, H, Q, K, E } = axes({ B: size, H: size * 2, Q: 3, K: 4, E: 8 });
const q = MappedTensor.zeros("float32", m`${H}, ${Q}, ${E} # ${size}`);
const k = MappedTensor.rand("float32", m`${m`${H}, ${K}`} / 2, ${m`${H}, ${K}`} % 2, ${E}`);
const weight = MappedTensor.fromSafetensors("bfloat16", m`${K}, ${E}`, view);

exactly<Axis<"B">>()(B);
exactly<Mapping<never>>()(m`4`);
exactly<Mapping<"H" | "K" | "E">>()(k.mapping);
exactly<{ H: number } | null>()(m`${H}`.at(0));
exactly<MappedTensor<"float32", "H" | "Q" | "E">>()(q.contract(k, E).softmax(K).contract(k, K));
exactly<MappedTensor<"float32", "H" | "Q" | "K">>()(q.contract(weight, E));
exactly<MappedTensor<"float32", "H" | "Q" | "K" | "E">>()(q.add(k).mul(2));
exactly<MappedTensor<"float32", "B" | "K" | "E">>()(k.rename(H, B));
exactly<MappedTensor<"int64", "H" | "Q">>()(q.map((x) => x.gt(0)).sum(E));
exactly<MappedTensor<"bfloat16", "B" | "K" | "E">>()(weight.relayout(m`${E}, ${B}, ${K}`));
exactly<Tensor<"bfloat16">>()(weight.tensor);
exactly<(number | null)[]>()(q.toBuf());
exactly<bigint | null>()(MappedTensor.fromBuf("int64", m`${Q}`, [1n, null, 2n]).get({ Q: 0 }));

// The types without parameters hold any mapping or tensor.
export const mappings: Mapping[] = [q.mapping, m`1`];
export const tensors: MappedTensor[] = [q, weight];
q.add(MappedTensor.from(plain, m`${B}`));

const sharded = await weight.toDevices(["js:0", "js:1"], { chip: m`${K} / 2`, element: m`${K} % 2, ${E}` });
exactly<ShardedTensor<"bfloat16", "K" | "E">>()(sharded);
exactly<ShardedTensor<"bfloat16", "K" | "E">>()(await sharded.reshard(["js:0"], { element: m`${E}, ${K}` }));
exactly<ShardedTensor<"bfloat16", "K" | "E">>()(await sharded.reshard([], { chip: m`${K}`, element: m`${E}` }));
exactly<MappedTensor<"bfloat16", "K" | "E">>()(await sharded.toHost(m`${E}, ${K}`));

function attend<Batch extends string>(
  queries: MappedTensor<"float32", Batch | "Q" | "E">,
  keys: MappedTensor<"float32", Batch | "K" | "E">,
  values: MappedTensor<"float32", Batch | "K" | "E">,
) {
  return queries.contract(keys, E).mul(0.125).softmax(K).contract(values, K);
}
const batched = k.relayout(m`${B}, ${k.mapping}`);
exactly<MappedTensor<"float32", "H" | "Q" | "E">>()(attend(q, k, k));
exactly<MappedTensor<"float32", "B" | "H" | "Q" | "E">>()(attend(q.relayout(m`${B}, ${q.mapping}`), batched, batched));
exactly<MappedTensor<"float32", "Q" | "E">>()(attend<never>(q.sum(H), k.sum(H), k.sum(H)));

export function centred<A extends string, N extends A>(x: MappedTensor<"float32", A>, axis: Axis<N>) {
  return x.sub(x.mean(axis));
}

export function transposed<R extends string>(x: MappedTensor<"float32", R | "E">, rows: Axis<R>) {
  return x.relayout(m`${E}, ${rows}`);
}
