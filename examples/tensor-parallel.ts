/** A checkpoint's weight matrix sharded over two devices: tsx examples/tensor-parallel.ts [device device] */

import { allClose, concat, openSafetensors, Rng } from "axten";
import { axes, MappedTensor, m } from "axten/axes";
import { runCommand } from "./command.js";

const FILE = new URL("small-model/model.safetensors", import.meta.url);
const WEIGHT = "model.layers.0.mlp.up_proj.weight";

runCommand(async () => {
  const devices = process.argv.length > 2 ? process.argv.slice(2) : ["js:0", "js:1"];
  using checkpoint = await openSafetensors(FILE);
  const view = await checkpoint.view(WEIGHT);
  const { Token, Out, In } = axes({ Token: 5, Out: view.shape[0], In: view.shape[1] });
  using weight = MappedTensor.fromSafetensors("bfloat16", m`${Out}, ${In}`, view);
  using input = MappedTensor.rand("float32", m`${Token}, ${In}`, new Rng(1));

  // Each device gets half of the rows, padded to a multiple of 64, and a copy of the input.
  const half = Out.size / 2;
  const element = m`${Out} % ${half} # ${Math.ceil(half / 64) * 64}, ${In}`;
  using weights = await weight.toDevices(devices, { chip: m`${Out} / ${half}`, element });
  using inputs = await input.toDevices(devices, { chip: m`2`, element: input.mapping });

  const parts = weights.shards.map((shard, index) => {
    const x = MappedTensor.from(inputs.shards[index], input.mapping);
    return x.contract(MappedTensor.from(shard, element), In).tensor.toAsync("cpu");
  });
  const product = concat(await Promise.all(parts), 1);

  if (!allClose(product, input.tensor.linear(weight.tensor), { atol: 1e-5 })) {
    throw new Error("the sharded product differs from linear()");
  }
  console.log(`${weights}\ngives a product of shape [${product.shape.join(", ")}], which agrees with Tensor`);
});
