/** TensorFlow.js on WebAssembly as a contender. It has no float16, and under Node it uses one thread. */

import "@tensorflow/tfjs-backend-wasm";
import * as tf from "@tensorflow/tfjs-core";
import type { Task } from "../protocol.js";
import { type Prepared, readInput, serve, timed } from "./serve.js";

const OPS: Record<string, (a: tf.Tensor, b: tf.Tensor, c: tf.Tensor) => tf.Tensor> = {
  add: (a, b) => tf.add(a, b),
  exp: (a) => tf.exp(a),
  gelu: (a) => tf.mul(tf.mul(a, 0.5), tf.add(tf.erf(tf.mul(a, Math.SQRT1_2)), 1)),
  sigmoid: (a) => tf.sigmoid(a),
  sum: (a) => tf.sum(a),
  sum0: (a) => tf.sum(a, 0),
  sum1: (a) => tf.sum(a, -1),
  softmax: (a) => tf.softmax(a),
  layerNorm: (a, b, c) => {
    const { mean, variance } = tf.moments(a, -1, true);
    return tf.add(tf.mul(tf.mul(tf.sub(a, mean), tf.rsqrt(tf.add(variance, 1e-5))), b), c);
  },
  argmax: (a) => tf.argMax(a, -1),
  transpose: (a) => tf.transpose(a),
  matmul: (a, b) => tf.matMul(a, b),
  linear: (a, b) => tf.matMul(a, b, false, true),
  chain: (a, b) => tf.mul(tf.sigmoid(tf.add(tf.mul(a, b), b)), a),
};

let held: tf.Tensor[] = [];

async function prepare({ op, inputs = [], shapes = [] }: Task): Promise<Prepared | undefined> {
  if (!(op in OPS)) return undefined;
  tf.dispose(held);
  held = inputs.map((path, index) => tf.tensor(readInput(path), [...shapes[index]]));
  const run = (): tf.Tensor => tf.tidy(() => OPS[op](held[0], held[1], held[2]));
  const first = run();
  held.push(first);
  return { result: Float32Array.from(first.dataSync()), repeat: timed(() => run().dispose()) };
}

await tf.setBackend("wasm");
await serve(tf.version_core, prepare);
