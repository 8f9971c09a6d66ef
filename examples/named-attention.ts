/** Attention written by axis name, and checked against the plain op: tsx examples/named-attention.ts [--device <name>] */

import { parseArgs } from "node:util";
import { allClose, attention, Rng } from "axten";
import { axes, MappedTensor, m } from "axten/axes";
import { runCommand } from "./command.js";

const { B, H, Q, K, E } = axes({ B: 2, H: 4, Q: 24, K: 50, E: 32 });

/** Works for any batch axes and any layout. Naming a wrong axis here is a compile error. */
function attend<Batch extends string>(
  q: MappedTensor<"float32", Batch | "Q" | "E">,
  k: MappedTensor<"float32", Batch | "K" | "E">,
  v: MappedTensor<"float32", Batch | "K" | "E">,
) {
  return q.div(Math.sqrt(E.size)).contract(k, E).softmax(K).contract(v, K);
}

runCommand(async () => {
  const { device } = parseArgs({ options: { device: { type: "string" } } }).values;
  const rng = new Rng(1);
  const keys = m`${B}, ${H}, ${K}, ${E}`;
  const q = MappedTensor.rand("float32", m`${B}, ${H}, ${Q}, ${E}`, rng, { device });
  const k = MappedTensor.rand("float32", keys, rng, { device });
  const v = MappedTensor.rand("float32", keys, rng, { device });

  // A cache in pages of 16 keys. The last page is mostly padding, which needs no mask.
  const paged = m`${B}, ${K} # 64 / 16, ${H}, ${K} # 64 % 16, ${E}`;
  const out = attend(q, k.relayout(paged), v.relayout(paged));

  if (!allClose(out.tensor, attention(q.tensor, k.tensor, v.tensor), { atol: 1e-6 })) {
    throw new Error("attention by name differs from attention()");
  }
  console.log(`keys as (${paged}) give (${out.mapping}), which agrees with Tensor`);
});
