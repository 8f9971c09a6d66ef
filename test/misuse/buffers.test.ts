/** Memory that a caller shares with a tensor, and then takes away or holds on to. */

import {
  arange,
  emptyCache,
  encodeSafetensors,
  fromBytes,
  fromTransferable,
  full,
  fuse,
  ones,
  registerProvider,
  Stream,
  scope,
  tensor,
  toTransferable,
  wrap,
} from "axten";
import { axes, MappedTensor, m } from "axten/axes";
import { dispatch, fromOrt, toOrt } from "axten/onnx";
import { describe, expect, test } from "vitest";
import { expectError, expectRejection, runScript } from "../support/expect.js";
import { TENSOR, tensorFor } from "./calls.js";

const detach = (buffer) => structuredClone(buffer, { transfer: [buffer] });

/** `x` in the caller's `buffer`. */
const copiedTo = (buffer, x) =>
  wrap(new Uint8Array(buffer, 0, x.byteLength), { dtype: x.dtype, shape: x.shape, device: x.device }).copyFrom(x);

function afterChange(buffer, x, change) {
  const shared = copiedTo(buffer, x);
  change(buffer);
  return shared;
}

const resizable = () => new ArrayBuffer(64, { maxByteLength: 128 });

/** Each gives a tensor like `x` whose memory has gone. */
const LOSSES = {
  "borrowed and detached": (x) => {
    detach(x.asBytes().buffer);
    return x;
  },
  "wrapped and detached": (x) => afterChange(new ArrayBuffer(64), x, detach),
  "wrapped and shrunk": (x) => afterChange(resizable(), x, (buffer) => buffer.resize(1)),
  "wrapped and grown": (x) => afterChange(resizable(), x, (buffer) => buffer.resize(128)),
  "in a WebAssembly memory that grew": (x) => {
    const memory = new WebAssembly.Memory({ initial: 1 });
    return afterChange(memory.buffer, x, () => memory.grow(1));
  },
};

const LOST = /detached or resized/;

describe.each(Object.entries(LOSSES))("a tensor that was %s", (_, lose) => {
  test("gives no values through any method", async () => {
    for (const [name, args] of Object.entries(TENSOR).filter(([name]) => name !== "dispose")) {
      const x = lose(tensorFor(name));
      // A view is made without touching the memory, and fails when it is read.
      const use = async () => [await x[name](...args)].flat()[0].toArray();
      await expect(use(), name).rejects.toMatchObject({ code: "DISPOSED", message: expect.stringMatching(LOST) });
    }
  });

  test.each(["cpu", "js:0"])("is refused as an operand, as an output and on a stream, on %s", async (device) => {
    const [x, good] = [lose(ones([2], { device })), ones([2], { device })];
    const { A } = axes({ A: 2 });
    for (const use of [
      () => good.add(x),
      () => good.neg({ out: x }),
      () => good.copyFrom(x),
      () => x.fill(0),
      () => fuse(() => x.add(good))(),
      () => tensor(x),
      () => toTransferable(x),
      () => toOrt(x),
      () => encodeSafetensors({ x }),
      () => dispatch("Add", [good, x]),
      () => MappedTensor.from(x, m`${A}`).toBuf(),
    ]) {
      expectError(use, "DISPOSED", LOST);
      await expectRejection(new Stream(device).run(use), "DISPOSED", LOST);
    }
    x.dispose();
    expect(good.add(ones([2], { device })).toArray()).toEqual([2, 2]);
  });
});

test("an array that is already detached is not taken for an empty one", () => {
  const data = new Float32Array(2);
  detach(data.buffer);
  for (const use of [
    () => wrap(data),
    () => tensor(data),
    () => tensor([data, data]),
    () => fromBytes("float32", [0], data),
    () => fromOrt({ type: "float32", data, dims: [0] }),
  ]) {
    expectError(use, "DISPOSED", /detached/);
  }
});

test("a buffer that an option's getter detaches is noticed", () => {
  const data = new Float32Array(2);
  const options = {
    get keepDims() {
      return detach(data.buffer).byteLength > 0;
    },
  };
  expectError(() => wrap(data).sum(0, options), "DISPOSED", LOST);
});

test("a message's tensor notices when its buffer is sent on", () => {
  const { message } = toTransferable(ones([2]));
  const x = fromTransferable(message);
  detach(message.buffer);
  expectError(() => x.sum(), "DISPOSED", LOST);
});

test("a provider that sends its bytes away takes no tensor's memory with them", () => {
  registerProvider("posting", () => ({
    allocate: (byteLength) => new Uint8Array(byteLength),
    free() {},
    write: (block, byteOffset, bytes) => block.set(structuredClone(bytes, { transfer: [bytes.buffer] }), byteOffset),
    read: (block, byteOffset, into) => into.set(block.subarray(byteOffset, byteOffset + into.length)),
  }));
  const x = arange(0, 5_000_000);
  const back = x.to("posting").toCpu();
  expect([back.eq(x).all().item(), x.toTypedArray().at(-1)]).toEqual([true, 4_999_999]);

  registerProvider("losing", () => ({
    allocate: () => ({}),
    free() {},
    write() {},
    read: (_block, _byteOffset, into) => detach(into.buffer),
  }));
  expectError(() => x.to("losing").toCpu(), "DRIVER", /read failed/);
  expect(full(x.shape, 1).toTypedArray().at(-1)).toBe(1);
});

test("a borrowed array outlasts its scope, the cache and the collector, and reaches no later tensor", () => {
  const answer = runScript(
    `import { toOrt } from "axten/onnx";
    const borrowers = [(x) => x.asTypedArray(), (x) => x.slice(0, 1).asTypedArray(), (x) => toOrt(x).data];
    const sizes = [16, 2 ** 20];
    const arrays = sizes.flatMap((size) => borrowers.map((borrow) => ax.scope(() => borrow(ax.full([size], 7)))));
    const later = sizes.flatMap((size) => borrowers.map(() => ax.full([size], 1)));
    ax.emptyCache();
    gc();
    const intact = arrays.every((array) => array.every((value) => value === 7));
    for (const array of arrays) array.fill(-1);
    console.log(JSON.stringify({ intact, least: later.map((x) => x.min().item()) }));`,
    { flags: ["--expose-gc"] },
  );
  expect(answer).toEqual({ intact: true, least: Array(6).fill(1) });
});

test("an array that is borrowed while a stream is writing it has the results", async () => {
  let array = new Float32Array();
  const run = new Stream().run(() =>
    scope(() => {
      array = ones([512, 512])
        .matmul(ones([512, 512]))
        .asTypedArray();
    }),
  );
  emptyCache();
  expect(new Set(array)).toEqual(new Set([512]));
  await run;
});
