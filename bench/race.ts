/** Times one task on several contenders, after checking that they agree on its result. */

import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Rng, rand, scope } from "axten";
import type { Contender } from "./contender.js";
import { readInput } from "./contenders/serve.js";
import type { Task } from "./protocol.js";

const ROUNDS = 5;
const ROUND_SECONDS = 0.08;
/** As a share of the largest value. */
const TOLERANCES = { float32: 1e-4, bfloat16: 2 ** -7 };

/** Each contender's version, once it has done a task. */
export const versions = new Map<string, string>();

function writeInputs(folder: string, shapes: Task["shapes"] = []): string[] {
  const rng = new Rng(1);
  return shapes.map((shape, index) => {
    const path = join(folder, `input${index}`);
    scope(() => writeFileSync(path, rand(shape, { rng }).mul(4).sub(2).toBytes()));
    return path;
  });
}

function requireAgreement(
  name: string,
  actual: Float32Array,
  expected: Float32Array,
  { op, dtype = "float32" }: Task,
): void {
  const allowed =
    op === "decode" ? 0 : TOLERANCES[dtype] * expected.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  const wrong = expected.findIndex((value, index) => !(Math.abs(actual[index] - value) <= allowed));
  if (actual.length !== expected.length || wrong >= 0) {
    throw new Error(`${name} disagrees with the first contender: ${actual[wrong]} and ${expected[wrong]} at ${wrong}`);
  }
}

/** Those that can do the task, having done it once. */
async function prepare(task: Task, contenders: readonly Contender[]): Promise<Contender[]> {
  const folder = mkdtempSync(join(tmpdir(), "axten-bench-"));
  const request = { prepare: { ...task, inputs: writeInputs(folder, task.shapes) }, output: join(folder, "output") };
  const able: Contender[] = [];
  let expected: Float32Array | undefined;
  try {
    for (const contender of contenders) {
      const version = await contender.ask<string | null>(request);
      if (version === null) continue;
      const result = readInput(request.output);
      expected ??= result;
      requireAgreement(contender.name, result, expected, task);
      versions.set(contender.name, version);
      able.push(contender);
    }
    return able;
  } finally {
    rmSync(folder, { recursive: true });
  }
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

/** Each contender's median seconds, over rounds in which they take turns. */
export async function race(
  task: Task,
  contenders: readonly Contender[],
  rounds = ROUNDS,
): Promise<Map<string, number>> {
  const able = await prepare(task, contenders);
  const times = able.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, contender] of able.entries()) {
      times[index].push(await contender.ask<number>({ measure: ROUND_SECONDS }));
    }
  }
  return new Map(able.map(({ name }, index) => [name, median(times[index])]));
}
