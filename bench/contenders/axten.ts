/** axten as a contender. */

import { type Tensor, tensor } from "axten";
import { generate, loadLanguageModel } from "../../examples/models/language-model.js";
import type { Task } from "../protocol.js";
import { type Prepared, readInput, serve, timed } from "./serve.js";

const OPS: Record<string, (...inputs: Tensor[]) => Tensor> = {
  matmul: (a, b) => a.matmul(b),
};

function prepareOp({ op, inputs = [], shapes = [] }: Task): Prepared {
  const [a, b, c] = inputs.map((path, index) => tensor(readInput(path), { shape: shapes[index] }));
  const run = OPS[op];
  return { result: run(a, b, c).toFloat32Array(), repeat: timed(() => run(a, b, c).dispose()) };
}

async function prepareDecode({ folder = "", ids = [], tokens = 0, dtype }: Task): Promise<Prepared> {
  const model = await loadLanguageModel(folder, { dtype });
  const decodeOnce = (): number => {
    const times = Array.from(generate(model, ids[0], tokens), () => performance.now());
    return (times[tokens - 1] - times[0]) / (tokens - 1) / 1000;
  };
  return {
    result: Float32Array.from(generate(model, ids[0], tokens)),
    repeat: (count) => Array.from({ length: count }, decodeOnce).reduce((a, b) => a + b),
  };
}

await serve("this tree", async (task) => (task.op === "decode" ? prepareDecode(task) : prepareOp(task)));
