/**
 * Feeds one target until a deadline, or until the first fault, at which it dies. Before each input it leaves that input and
 * its counts in files, for it may also die with no warning, or never return.
 */

import { mkdtempSync, openSync, readdirSync, writeSync } from "node:fs";
import { join } from "node:path";
import { setImmediate, setTimeout } from "node:timers/promises";
import { memoryStats, TensorError } from "axten";
import { Dice } from "../support/dice.js";
import { TARGETS } from "./targets.js";

const { target, seed, first, seconds, folder, mostMegabytes } = JSON.parse(process.argv[2]);
const { make, read } = await TARGETS[target](mkdtempSync(join(folder, "samples-")));
const record = openSync(join(folder, "record"), "r+");
const counts = new Float64Array(4);
const [NUMBER, RESULTS, REFUSALS, LENGTH] = counts.keys();

const openFiles = () => (process.platform === "linux" ? readdirSync("/proc/self/fd").length : 0);
const filesAtFirst = openFiles();
/** Node opens a few of its own when it first needs them. */
const SPARE_FILES = 16;

const deadline = performance.now() + 1000 * seconds;
for (counts[NUMBER] = first; performance.now() < deadline; counts[NUMBER]++) {
  const input = make(new Dice(Math.imul(seed, 0x2c1b3c6d) ^ Math.imul(counts[NUMBER], 0x297a2d39)));
  counts[LENGTH] = input.length;
  writeSync(record, Buffer.concat([Buffer.from(counts.buffer), input]), 0, undefined, 0);
  const { activeBytes } = memoryStats();
  try {
    await read(input);
    counts[RESULTS]++;
  } catch (error) {
    // No input is large enough to have an honest need of more memory than there is.
    if (!(error instanceof TensorError) || error.code === "OUT_OF_MEMORY") throw error;
    counts[REFUSALS]++;
  }
  if (memoryStats().activeBytes > activeBytes) throw new Error("tensors were left undisposed");
  if (process.resourceUsage().maxRSS > 1024 * mostMegabytes) throw new Error("the cap on memory was passed");
  // A rejection that nobody handles is reported at a turn of the event loop, and should fall on the input that caused it.
  await setImmediate();
}
await setTimeout(100);
if (openFiles() > filesAtFirst + SPARE_FILES) throw new Error("files were left open");
writeSync(record, Buffer.from(counts.buffer), 0, undefined, 0);
