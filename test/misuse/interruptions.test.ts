/** Work that is cut short: by a dispose, by an exception, or by the end of its thread. */

import {
  emptyCache,
  encodeSafetensors,
  full,
  fuse,
  loadSafetensors,
  memoryStats,
  ones,
  Stream,
  scope,
  tensor,
} from "axten";
import { axes, MappedTensor, m } from "axten/axes";
import { describe, expect, test } from "vitest";
import { expectError, runScript } from "../support/expect.js";

/** Large enough that freeing a block gives its pages back to the system. */
const SIZE = 1024;
const square = (value) => full([SIZE, SIZE], value);
const extremes = (x) => [x.min().item(), x.max().item()];

describe("while a stream is busy", () => {
  test("inputs and results may be disposed, and the cache emptied and refilled", async () => {
    const weights = await loadSafetensors(encodeSafetensors({ w: square(1 / SIZE) }));
    const [x, w, dropped] = [square(3), weights.get("w"), square(0)];
    const run = new Stream().run(() => {
      x.matmul(w, { out: dropped });
      return scope(() => dropped.matmul(w).add(x));
    });
    const [read, moved] = [dropped.read(), dropped.slice(0, 0, 1).toAsync("js")];
    for (const held of [x, w, dropped, weights]) held.dispose();
    emptyCache();
    const later = [1, 2, 3, 4].map(() => square(-1));
    expect([extremes(await run), new Set(await read), extremes(await moved)]).toEqual([[6, 6], new Set([3]), [3, 3]]);
    expect(later.flatMap(extremes)).toEqual(Array(8).fill(-1));
  });

  test("a tensor with named axes may be disposed on its way to its devices, and back", async () => {
    const { A, B } = axes({ A: SIZE, B: SIZE });
    const host = scope(() => MappedTensor.from(square(5), m`${A}, ${B}`));
    const sending = host.toDevices(["cpu", "cpu"], { chip: m`${B} % 2`, element: m`${B} / 2, ${A}` });
    host.dispose();
    emptyCache();
    const sharded = await sending;
    const returning = sharded.toHost(m`${A}, ${B}`);
    sharded.dispose();
    emptyCache();
    expect(extremes((await returning).tensor)).toEqual([5, 5]);
  });

  test("the stream and every tensor but the last may be collected", () => {
    const answer = runScript(
      `const run = new ax.Stream().run(() => {
        let x = ax.ones([${SIZE}, ${SIZE}]);
        for (let step = 0; step < 8; step++) x = x.matmul(ax.eye(${SIZE})).add(1);
        return x;
      });
      for (let turn = 0; turn < 4; turn++) {
        gc();
        ax.emptyCache();
        ax.full([${SIZE}, ${SIZE}], NaN);
      }
      console.log((await run).mean().item());`,
      { flags: ["--expose-gc"] },
    );
    expect(answer).toBe(9);
  });
});

describe.each([new Error("the caller's own"), "a string", undefined])("throwing %s", (thrown) => {
  const fail = () => {
    throw thrown;
  };
  const caught = (action) =>
    (async () => action())().then(
      () => "nothing was thrown",
      (error) => error,
    );

  test("from an inner scope frees what that one made, and the outer one goes on", async () => {
    const device = "js:20";
    const failing = () => scope(() => fail(ones([8], { device })));
    let failure = Promise.resolve();
    using result = scope(() => {
      const x = ones([2], { device });
      failure = caught(failing);
      return x.add(x).add(x);
    });
    expect(await failure).toBe(thrown);
    expect([result.toArray(), memoryStats(device).activeBytes]).toEqual([[3, 3], 8]);
  });

  test("from stream.run rejects after the queued work, and later ops are not queued", async () => {
    const [stream, x, total] = [new Stream(), square(1), square(0)];
    const failing = () => scope(() => fail(total.add(x.matmul(x), { out: total })));
    const failure = caught(() => stream.run(failing));
    // Only an op that runs at once reports a bad index at once.
    expectError(() => tensor([1]).gather(0, tensor([1n])), "RANGE", /index 1/);
    expect(await failure).toBe(thrown);
    expect(extremes(await stream.run(() => total.add(1)))).toEqual([SIZE + 1, SIZE + 1]);
  });

  test("from a fused function lets go of its inputs, and later ops are not fused", async () => {
    const device = "js:21";
    const x = ones([2], { device });
    expect(await caught(fuse(() => fail(x.add(1))))).toBe(thrown);
    expect(scope(() => x.sum().item())).toBe(2);
    x.dispose();
    expect(memoryStats(device).activeBytes).toBe(0);
  });
});

test("a value that was kept from a fused function gives nothing, in another one either", () => {
  const x = tensor([1, 2]);
  let leaked = x;
  fuse(() => {
    leaked = x.add(1).keep();
    return leaked;
  })();
  x.dispose();
  tensor([100, 200]);
  for (const use of [() => leaked.toArray(), () => leaked.neg(), fuse(() => leaked.neg()), fuse(() => leaked)]) {
    expectError(use, "UNSUPPORTED", /inside a fused function/);
  }
});

test("the function of MappedTensor.map must be synchronous", () => {
  const { A } = axes({ A: 2 });
  expectError(() => MappedTensor.zeros("int8", m`${A}`).map(async (x) => x.exp()), "UNSUPPORTED", /synchronous/);
});

test.each([
  ["a threaded product", "for (;;) x.matmul(x).dispose();"],
  ["small ops", "for (const y = ax.ones([16]); ; ) y.add(y);"],
  ["a blocking read", "for (const stream = new ax.Stream(); ; ) stream.run(() => x.matmul(x).sum().item());"],
  ["a load", "(async () => { for (;;) await ax.loadSafetensors('examples/small-model', { dtype: 'float64' }); })();"],
])("a worker can be terminated in the middle of %s", (_, work) => {
  const source = `
    const ax = require("axten");
    const x = ax.ones([512, 512]);
    require("node:worker_threads").parentPort.postMessage(0);
    ${work}`;
  const answers = runScript(
    `import { once } from "node:events";
    import { setTimeout } from "node:timers/promises";
    import { Worker } from "node:worker_threads";
    const x = ax.ones([512, 512]);
    const answers = [];
    for (const delay of [1, 10, 40]) {
      const worker = new Worker(${JSON.stringify(source)}, { eval: true, execArgv: [] });
      await once(worker, "message");
      await setTimeout(delay);
      const ending = worker.terminate();
      answers.push(x.matmul(x).min().item());
      await ending;
      answers.push((await new ax.Stream().run(() => x.matmul(x))).max().item());
    }
    console.log(JSON.stringify(answers));`,
    { env: { AXTEN_THREADS: "3" } },
  );
  expect(answers).toEqual(Array(6).fill(512));
});
