/** What named axes cost over the same work on `Tensor`. */

import { allClose, memoryStats, Rng, scope, type Tensor } from "axten";
import { axes, MappedTensor, type Mapping, m } from "axten/axes";
import { median } from "../race.js";
import { duration, judge } from "../report.js";

const ROW_MILLISECONDS = 3000;
const SIDE = 4096;
/** "Instant", and "nothing of that size", as figures. */
const MAPPING_LIMITS = { milliseconds: 5, mebibytes: 16 };

/** The median seconds of each task. They take turns call by call, so that they meet the same noise. */
function timeTogether(...tasks: (() => unknown)[]): number[] {
  const times = tasks.map((): number[] => []);
  for (const end = performance.now() + ROW_MILLISECONDS; performance.now() < end; ) {
    for (const [index, task] of tasks.entries()) {
      const start = performance.now();
      scope(() => void task());
      times[index].push((performance.now() - start) / 1000);
    }
  }
  return times.map(median);
}

function judgeTimes(row: string, [ours, plain]: number[], target: number): void {
  judge(row, `${duration(ours)} against ${duration(plain)}`, ours / plain, "at most", target);
}

/** The buffers that a move of this size holds at its peak, besides its source and its target. */
function temporariesOf(move: (device: string) => void, device: string): number {
  scope(() => move(device));
  return Math.round(memoryStats(device).peakBytes / (4 * SIDE * SIDE)) - 2;
}

function retiling(): void {
  const { R, C } = axes({ R: SIDE, C: SIDE });
  const tiles = (side: number, total: number): Mapping<"R" | "C"> => {
    const [rows, columns] = [m`${R} # ${total}`, m`${C} # ${total}`];
    return m`${rows} / ${side}, ${columns} / ${side}, ${rows} % ${side}, ${columns} % ${side}`;
  };
  const cases = [
    ["rows to padded tiles of 96", m`${R}, ${C}`, tiles(96, 4128)],
    ["tiles of 32 to padded tiles of 128", tiles(32, SIDE), tiles(128, 4224)],
    ["tiles of 64 to padded tiles of 96", tiles(64, SIDE), tiles(96, 4128)],
    ["tiles of 128 to padded tiles of 100", tiles(128, SIDE), tiles(100, 4100)],
  ] as const;
  let temporaries = 0;
  for (const [index, [name, from, to]] of cases.entries()) {
    using x = MappedTensor.rand("float32", from, new Rng(1));
    const last = { R: SIDE - 1, C: SIDE - 3 };
    if (scope(() => x.relayout(to).get(last)) !== x.get(last)) throw new Error(`${name}: a value changed`);
    const times = timeTogether(
      () => x.relayout(to),
      () => x.tensor.clone(),
    );
    judgeTimes(`4096², ${name}`, times, 2.5);
    // A peak is never reset, so it is taken on a device that nothing else has used. The plan is the same on all.
    const extra = temporariesOf(
      (device) => MappedTensor.zeros("float32", from, { device }).relayout(to),
      `js:${90 + index}`,
    );
    temporaries = Math.max(temporaries, extra);
  }
  judge("temporaries of a re-tiling", "the most of the four", temporaries, "at most", 1);
}

function attending(heads: number, length: number): void {
  const { H, Q, K, E } = axes({ H: heads, Q: length, K: length, E: 64 });
  const rng = new Rng(1);
  const q = MappedTensor.rand("float32", m`${H}, ${Q}, ${E}`, rng);
  const [k, v] = [0, 1].map(() => MappedTensor.rand("float32", m`${H}, ${K}, ${E}`, rng));
  const byName = (): Tensor => q.mul(0.125).contract(k, E).softmax(K).contract(v, K).tensor;
  const plain = (): Tensor => q.tensor.mul(0.125).matmul(k.tensor.transpose(1, 2)).softmax().matmul(v.tensor);
  if (!allClose(byName(), plain())) throw new Error("attention by name differs from the same steps on Tensor");
  judgeTimes(`attention by name, ${heads} × ${length} × 64`, timeTogether(byName, plain), 1.15);
}

function comparing(): void {
  const buildAndCompare = (): void => {
    const { R, C } = axes({ R: 32_000, C: 31_251 });
    const columns = m`${C} # 31360`;
    const tiled = m`${R} / 64, ${columns} / 128, ${R} % 64, ${columns} % 128`;
    const [twice, other] = [
      m`${tiled} # ${2 * tiled.size}`,
      m`${R} / 32, ${columns} / 128, ${R} % 32, ${columns} % 128`,
    ];
    if (!m`1 # 2, ${tiled}`.isEquivalent(twice) || tiled.isEquivalent(other)) throw new Error("a comparison is wrong");
  };
  const held = (): number => process.memoryUsage().heapUsed + process.memoryUsage().arrayBuffers;
  const before = held();
  buildAndCompare();
  const bytes = Math.max(0, held() - before);
  const [time] = timeTogether(buildAndCompare);
  const row = "build and compare mappings of 10⁹ elements";
  judge(row, "milliseconds", time * 1000, "at most", MAPPING_LIMITS.milliseconds);
  judge(row, "MiB allocated", bytes / 2 ** 20, "at most", MAPPING_LIMITS.mebibytes);
}

/** Prints one line a row. */
export async function run(): Promise<void> {
  retiling();
  scope(() => attending(12, 512));
  scope(() => attending(12, 128));
  comparing();
}
