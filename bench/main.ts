/** Times axten beside its peers, and says whether each target holds. Run it with nothing else running. */

import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";
import { modelFolder } from "../examples/hub.js";
import { Contender, nodeCommand, pythonCommand } from "./contender.js";
import { race, versions } from "./race.js";

const threads = Number(process.env.AXTEN_THREADS ?? availableParallelism());
const PYTHON_PEER = "bench/contenders/python_peer.py";
const torch = new Contender("PyTorch", pythonCommand("torch", PYTHON_PEER, "torch"), threads);
const numpy = new Contender("NumPy", pythonCommand("openblas", PYTHON_PEER, "numpy"), threads);
const axten = new Contender("axten", nodeCommand("bench/contenders/axten.ts"), threads);

function report(row: string, figures: string, ratio: number, target: string, holds: boolean): void {
  console.log(`${row}: ${figures}; ratio ${ratio.toFixed(2)}, target ${target}: ${holds ? "holds" : "MISSED"}`);
}

function reportSpeed(
  row: string,
  times: Map<string, number>,
  peer: Contender,
  least: number,
  show: (seconds: number) => string,
): void {
  const ratio = Number(times.get(peer.name)) / Number(times.get(axten.name));
  const figures = [...times].map(([name, seconds]) => `${name} ${show(seconds)}`).join(", ");
  report(row, figures, ratio, `at least ${least}× ${peer.name}`, ratio >= least);
}

function reportPeakMemory(folder: string): void {
  const [node, ...args] = nodeCommand("--import", "./bench/peak-memory.js", "examples/generate.ts", "--model", folder);
  const { status, stderr } = spawnSync(node, args, { encoding: "utf8" });
  if (status !== 0) throw new Error(stderr);
  const peak = Number(stderr.trim().split("\n").at(-1)) / 1e6;
  const weights = statSync(join(folder, "model.safetensors")).size / 1e6;
  const limit = 1.25 * weights + 150;
  const figures = `${peak.toFixed(0)} MB for ${weights.toFixed(0)} MB of weights`;
  report("GPT-2 peak memory", figures, peak / weights, `at most ${limit.toFixed(0)} MB`, peak <= limit);
}

try {
  const folder = await modelFolder("openai-community/gpt2");
  const prompt = [464, 1468, 582, 6204, 2402, 262, 6203, 11, 290];
  const decoding = await race({ op: "decode", folder, ids: [prompt], tokens: 64, dtype: "float32" }, [torch, axten]);
  reportSpeed("GPT-2 float32 decoding", decoding, torch, 2, (seconds) => `${(1 / seconds).toFixed(1)} tokens/s`);
  const square = [1024, 1024];
  const product = await race({ op: "matmul", shapes: [square, square] }, [torch, numpy, axten]);
  reportSpeed("matmul 1024", product, numpy, 0.75, (seconds) => `${(seconds * 1000).toFixed(2)} ms`);
  reportPeakMemory(folder);
  const software = [...versions].map(([name, version]) => `${name} ${version}`).join(", ");
  console.log(`${cpus()[0].model}, ${threads} threads; Node ${process.versions.node}, ${software}`);
} finally {
  for (const contender of [torch, numpy, axten]) contender.end();
}
