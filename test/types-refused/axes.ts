/** Compiled, never run. Each comment of carets marks the faulty argument above it, and gives part of the message. */

import { axes, MappedTensor, m } from "axten/axes";

const { H, Q, K, E } = axes({ H: 2, Q: 3, K: 4, E: 8 });
const q = MappedTensor.zeros("float32", m`${H}, ${Q}, ${E}`);
const k = MappedTensor.zeros("float32", m`${H}, ${K}, ${E}`);
const counts = MappedTensor.zeros("int32", m`${E}`);
const sharded = await q.toDevices(["js:0"], { element: q.mapping });
declare function needsKeys(keys: MappedTensor<"float32", "H" | "K" | "E">): void;

q.softmax(K);
//        ^ the tensor has no axis K
q.sum(E).max(E);
//           ^ the tensor has no axis E
q.rename(K, H);
//       ^ the tensor has no axis K
q.contract(k, Q);
//            ^ the right operand has no axis Q
q.contract(k, K);
//            ^ the left operand has no axis K
q.relayout(m`${H}, ${E}`);
//         ^ target mapping drops axis Q
sharded.toHost(m`${Q}, ${E}`);
//             ^ target mapping drops axis H
q.toDevices([], { chip: m`${H}`, element: m`${E}` });
//                               ^ target mapping drops axis Q
sharded.reshard([], { element: m`${H}, ${Q}` });
//                    ^ target mapping drops axis E
q.add(counts);
//    ^ Types of property 'dtype' are incompatible
q.contract(counts, E);
//         ^ Types of property 'dtype' are incompatible
q.get({ H: 0, Q: 0 });
//    ^ Property 'E' is missing
needsKeys(k.sum(K));
//        ^ MappedTensor<"float32", "E" | "H">
needsKeys(k.add(q));
//        ^ "Q"

export function generic<Batch extends string>(x: MappedTensor<"float32", Batch | "Q">) {
  x.softmax(K);
  //        ^ the tensor has no axis K
}
