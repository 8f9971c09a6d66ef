/** `axten doctor`: what this machine can run, and how to mend what it cannot. */

import { messageOf } from "../core/errors.js";
import { ADDON_REMEDY, loadAddon } from "../providers/cpu/addon.js";
import { surveyCuda } from "../providers/cuda/libraries.js";
import { ones } from "../tensor/create.js";
import { type Report, table } from "./output.js";

interface CpuSurvey {
  /** Whether the addon loaded. */
  native: boolean;
  isa?: string;
  isas?: readonly string[];
  threads?: number;
  /** With its remedy. */
  problem?: string;
}

function surveyCpu(): CpuSurvey {
  const addon = loadAddon();
  if (typeof addon === "string") {
    return { native: false, problem: `the addon did not load (${addon}), so the cpu is slow; ${ADDON_REMEDY}` };
  }
  const { isas } = addon;
  try {
    const sum = ones([64, 64])
      .matmul(ones([64, 64]))
      .sum()
      .item();
    if (sum !== 64 ** 3) throw new Error(`a test product gave ${sum}, not ${64 ** 3}; run "npm rebuild axten"`);
  } catch (error) {
    return { native: true, isas, problem: messageOf(error) };
  }
  // The instruction set has been chosen by now, and `open` gives that one.
  return { native: true, isa: addon.open(isas[0]).isa, isas, threads: addon.threads() };
}

/** It fails only for the cpu: most machines have no CUDA, and need none. */
export function doctor(version: string): Report {
  const cpu = surveyCpu();
  const cuda = surveyCuda();
  const platform = `${process.platform}-${process.arch}`;
  const lines = (): string[] =>
    table([
      ["axten", version],
      ["Node", `${process.versions.node} on ${platform}`],
      ...(cpu.problem === undefined
        ? [
            ["instruction set", `${cpu.isa} (this processor runs ${cpu.isas?.join(", ")})`],
            ["threads", String(cpu.threads)],
          ]
        : [["cpu", `PROBLEM: ${cpu.problem}`]]),
      ...cuda.map(({ name, path, problem }) => [
        `CUDA ${name}`,
        problem === undefined ? `found: ${path}` : `missing: ${problem}`,
      ]),
    ]);
  return {
    json: { version, node: process.versions.node, platform, cpu, cuda },
    lines,
    failed: cpu.problem !== undefined,
  };
}
