/** A million ops of mixed sizes in a loop that never yields: memory must stay flat, and the pool within its bound. */

import { memoryStats, rand } from "axten";
import { judge } from "../report.js";

const OPS = 1_000_000;
const OPS_A_SAMPLE = 500;
const LONGEST = 2 ** 18;
const MIB = 2 ** 20;
/** As docs/memory.md states it. */
const POOL_BOUND = 256 * MIB;
/** The collector's timing moves the peak, while a leak would double it. */
const FLAT = 1.25;
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;

const mebibytes = (bytes: number): string => `${(bytes / MIB).toFixed(0)} MiB`;

function soak(label: string, disposes: boolean): void {
  using source = rand([LONGEST]);
  const resident: number[] = [];
  let cached = 0;
  for (let op = 0; op < OPS; op++) {
    // Lengths spread evenly over the powers of two, and never repeat in a cycle.
    const input = source.view([0], [Math.ceil(LONGEST ** ((op * GOLDEN_RATIO) % 1))]);
    const result = op % 3 === 0 ? input.add(input) : op % 3 === 1 ? input.cast("float16") : input.softmax(0);
    if (disposes) for (const made of [input, result]) made.dispose();
    if (op % OPS_A_SAMPLE !== 0) continue;
    resident.push(process.memoryUsage.rss());
    cached = Math.max(cached, memoryStats().cachedBytes);
  }
  const half = resident.length / 2;
  const [early, late] = [Math.max(...resident.slice(0, half)), Math.max(...resident.slice(half))];
  const peaks = `${mebibytes(late)} and ${mebibytes(early)}`;
  judge(`${label}, the second half's peak memory over the first's`, peaks, late / early, "at most", FLAT);
  judge(`${label}, the pool's peak over its bound`, mebibytes(cached), cached / POOL_BOUND, "at most", 1);
}

export function run(): void {
  soak("disposing", true);
  soak("not disposing", false);
}
