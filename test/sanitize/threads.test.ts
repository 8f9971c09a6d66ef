/** Work for the thread pool and the stream queue, in every way that threads can meet there. */

import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { arange, full, ones, Stream, scope, setThreads, tensor } from "axten";
import { expect, test } from "vitest";
import { Inputs } from "../conformance/inputs.js";
import { CASES } from "../conformance/table.js";
import { expectError, expectRejection } from "../support/expect.js";

const LENGTH = 200_000;
const total = (x) => scope(() => x.add(x).sum().item());

test.each(CASES.filter(({ name }) => /threaded|attention/.test(name)))(
  "$name gives the same bits on one thread, on the pool and on a stream",
  async (row) => {
    const run = () => row.run(new Inputs("cpu"), row.dtypes[0]);
    const bytesOf = (results) => Buffer.concat(results.map((result) => result.toBytes()));
    setThreads(1);
    const alone = bytesOf(run());
    setThreads(4);
    expect(bytesOf(run()).equals(alone)).toBe(true);
    expect(bytesOf(await new Stream().run(run)).equals(alone)).toBe(true);
  },
);

test("the pool is resized, sleeps and wakes, while a stream and its caller compete for it", async () => {
  const [x, stream] = [ones([LENGTH]), new Stream()];
  for (let turn = 0; turn < 40; turn++) {
    const queued = stream.run(() => scope(() => x.mul(turn).add(x).sum()));
    setThreads(1 + ((turn * 3) % 7));
    expect([total(x), (await queued).item()]).toEqual([2 * LENGTH, (turn + 1) * LENGTH]);
    if (turn % 4 === 0) await setTimeout(5);
  }
});

test("several threads fail in one job, and the next is sound", async () => {
  setThreads(4);
  const [x, bad] = [ones([LENGTH]), full([LENGTH], BigInt(LENGTH))];
  for (let turn = 0; turn < 10; turn++) {
    const queued = expectRejection(
      new Stream().run(() => x.gather(0, bad)),
      "RANGE",
      /out of range/,
    );
    expectError(() => x.gather(0, bad), "RANGE", /out of range/);
    await queued;
    expect(total(x)).toBe(2 * LENGTH);
  }
});

test("blocks go round between streams, the caller and the pool of memory", async () => {
  const streams = [new Stream(), new Stream()];
  const counter = tensor([0]).expand([LENGTH]).clone();
  const runs = [];
  for (let turn = 0; turn < 60; turn++) {
    const step = () => scope(() => void counter.add(arange(0, LENGTH).clamp(1, 1), { out: counter }));
    if (turn % 3 === 2) step();
    else runs.push(streams[turn % 3].run(step));
  }
  await Promise.all(runs);
  expect([counter.min().item(), counter.max().item()]).toEqual([60, 60]);
});

test("worker threads share the pool, and are terminated with work under way", async () => {
  const source = `
    const { parentPort } = require("node:worker_threads");
    const { ones, scope, Stream } = require(${JSON.stringify(`${process.env.AXTEN_SANITIZER_STAGE}/dist/index.js`)});
    const [x, stream] = [ones([${LENGTH}]), new Stream()];
    for (let turn = 0; ; turn++) {
      stream.run(() => scope(() => void x.exp().exp()));
      const sum = scope(() => x.add(x).sum().item());
      if (turn === 10) parentPort.postMessage(sum);
    }`;
  const x = ones([LENGTH]);
  const workers = [1, 2].map(() => new Worker(source, { eval: true, execArgv: [] }));
  const sums = await Promise.all(workers.map(async (worker) => (await once(worker, "message"))[0]));
  for (const worker of workers) {
    sums.push(total(x));
    await worker.terminate();
  }
  expect([...sums, total(x)]).toEqual(Array(5).fill(2 * LENGTH));
});
