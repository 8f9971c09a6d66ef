/** What is particular to the CUDA provider. It runs on the stand-in and on real GPUs alike. */

import { readFileSync } from "node:fs";
import {
  arange,
  attention,
  devices,
  empty,
  encodeSafetensors,
  loadSafetensors,
  ones,
  Stream,
  scope,
  TensorDesc,
  tensor,
} from "axten";
import { expect, test } from "vitest";
import { generate, loadLanguageModel } from "../../examples/models/language-model.js";
import { Inputs } from "../conformance/inputs.js";
import { assertMatches } from "../support/compare.js";
import { expectError } from "../support/expect.js";

const device = "cuda:0";
const hasTwo = devices().includes("cuda:1");
if (!hasTwo) console.warn("NOT RUN: the tests that need a second GPU.");

function expectAsOnCpu(compute, tolerance = {}, where = device) {
  scope(() => {
    const [actual, expected] = [where, "cpu"].map((name) => compute(new Inputs(name)));
    expect(actual.length).toBeGreaterThan(0);
    for (const [index, result] of expected.entries())
      assertMatches(actual[index], result, tolerance, `result ${index}`);
  });
}

test("the small checkpoint gives PyTorch's tokens", async () => {
  const greedy = JSON.parse(readFileSync("test/fixtures/small-model-greedy.json", "utf8"));
  const model = await loadLanguageModel("examples/small-model", { device: "cuda" });
  expect([...generate(model, greedy.promptIds, greedy.ids.length)]).toEqual(greedy.ids);
});

test("a bad index comes back at the next read, and the context stays usable", () => {
  const x = ones([3], { device });
  const picked = x.indexSelect(0, tensor([0n, 9n], { device }));
  expectError(() => picked.add(1).toArray(), "RANGE", /indexSelect: index 9 is out of range for an axis of size 3/);
  expect(x.sum().item()).toBe(3);
});

test("transfers of many staging buffers arrive whole, also when they interleave", async () => {
  const sources = [0, 1].map((start) => arange(start, start + 5_000_003, { dtype: "int32" }));
  const same = (a, b) => a.eq(b).all().item();
  expect(same(sources[0].to(device).toCpu(), sources[0])).toBe(true);
  const there = await Promise.all(sources.map((x) => x.toAsync(device, { stream: new Stream(device) })));
  const back = await Promise.all(there.map((x) => x.toAsync("cpu")));
  expect(back.map((x, index) => same(x, sources[index]))).toEqual([true, true]);
  const weights = await loadSafetensors(encodeSafetensors({ x: sources[1] }), { device });
  expect(same(tensor(await weights.get("x").read()), sources[1])).toBe(true);
});

test.runIf(hasTwo)("tensors move between GPUs, and each computes", async () => {
  const x = tensor(
    [
      [1, 2],
      [3, 4],
    ],
    { device },
  ).mul(2);
  const there = x.transpose(0, 1).to("cuda:1");
  x.fill(0);
  const back = await there.add(1).toAsync(device, { stream: new Stream("cuda:1") });
  expect([there.deviceIndex, back.toArray()]).toEqual([
    1,
    [
      [3, 7],
      [5, 9],
    ],
  ]);
  expectError(() => x.add(there), "DEVICE", /cuda:0 .* cuda:1/);
  expectAsOnCpu(
    (make) => [make.plain("bfloat16", [9, 20]).matmul(make.plain("bfloat16", [20, 7]))],
    { epsilons: 4, floor: 40 },
    "cuda:1",
  );
});

test("offsets past 2^31 use wide indices", () => {
  using huge = empty([2 ** 31 + 64], { dtype: "uint8", device });
  using spread = huge.withDesc(TensorDesc.strided("uint8", [3, 2], [2 ** 30, 33]));
  spread.copyFrom(
    tensor(
      [
        [1, 2],
        [3, 4],
        [5, 6],
      ],
      { dtype: "uint8", device },
    ),
  );
  expect(huge.select(0, 2 ** 31 + 33).item()).toBe(6);
  expect([
    spread.sum(0).toArray(),
    spread.cumsum(0).select(0, 2).toArray(),
    spread.topk(1, 0).values.toArray(),
  ]).toEqual([[9n, 12n], [9n, 12n], [[5, 6]]]);
});

test("long rows are sorted across tiles, and top-k by a tournament", () => {
  expectAsOnCpu((make) => {
    const x = make.spiked("float32", [2, 4500], 0.01).cast("bfloat16");
    return [x.sort(), x.topk(200), x.topk(1), x.topk(700)].flatMap(Object.values);
  });
});

test("tensors of many axes, and many rows that lie across memory", () => {
  expectAsOnCpu((make) => {
    const x = make.plain("int32", Array(10).fill(2)).permute([9, 7, 5, 3, 1, 8, 6, 4, 2, 0]);
    return [x.contiguous(), x.sum([0, 2, 4, 6, 8]), make.plain("int32", [3, 4100]).cumsum(0)];
  });
});

test("half weights too large to widen at once go in strips", () => {
  expectAsOnCpu(
    (make) => {
      const weight = make.plain("float16", [2049, 1]).mul(make.plain("float16", [2050]));
      return [make.plain("float32", [5, 2050]).linear(weight, weight.select(1, 0))];
    },
    { epsilons: 4, floor: 800 },
  );
});

test("attention with wide values, and with many masked queries", () => {
  expectAsOnCpu(
    (make) => [
      attention(make.plain("float32", [2, 40]), make.plain("float32", [19, 40]), make.plain("float32", [19, 150])),
      attention(make.plain("float16", [20, 4]), make.plain("float16", [3, 4]), make.plain("float16", [3, 2]), {
        mask: make.plain("bool", [20, 3]),
      }),
    ],
    { epsilons: 16, floor: 1 },
  );
});

test.runIf(hasTwo)("a bad index follows its result across streams and GPUs", async () => {
  let x = ones([2], { device });
  const runs = Promise.allSettled([
    new Stream(device).run(() => {
      x = x.gather(0, tensor([0n, 9n], { device }));
    }),
    new Stream(device).run(() => {
      x = x.clone();
    }),
  ]);
  expectError(() => x.to("cuda:1").toArray(), "RANGE", /index 9/);
  expect((await runs).map(({ status }) => status)).toEqual(["rejected", "rejected"]);
  await Promise.allSettled([device, "cuda:1"].map((name) => ones([1], { device: name }).read()));
  expect(ones([2], { device }).sum().item()).toBe(2);
});
