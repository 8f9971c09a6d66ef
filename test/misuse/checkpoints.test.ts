/** A file that changes under its reader. */

import { readdirSync, rmSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import {
  arange,
  encodeSafetensors,
  loadNpy,
  loadNpz,
  loadSafetensors,
  memoryStats,
  openSafetensors,
  saveNpy,
  saveNpz,
  saveSafetensors,
} from "axten";
import { expect, test } from "vitest";
import { expectRejection, scratchFolder } from "../support/expect.js";

const [a, b] = [arange(0, 50_000), arange(1, 50_001)];
const halve = (path) => truncateSync(path, Math.floor(statSync(path).size / 2));

test.each([
  ["safetensors", (path) => saveSafetensors(path, { a, b }), loadSafetensors],
  ["shards", (path) => saveSafetensors(path, { a, b }, { maxShardBytes: 1 }), loadSafetensors],
  [".npy", (path) => saveNpy(path, a), loadNpy],
  [".npz", (path) => saveNpz(path, { a, b }), loadNpz],
  ["a deflated .npz", (path) => saveNpz(path, { a, b }, { compress: true }), loadNpz],
])("a load of %s that shrinks after its header was read fails, and keeps no memory", async (_, save, load) => {
  const folder = scratchFolder();
  const path = join(folder, "weights");
  for (const dtype of [undefined, "float16"]) {
    await save(path);
    const last = readdirSync(folder)
      .filter((name) => !name.endsWith(".json"))
      .sort()
      .at(-1);
    const onProgress = ({ doneBytes }) => doneBytes === 0 && halve(join(folder, last));
    await expectRejection(load(path, { device: "js:30", dtype, onProgress }), "FORMAT", /shrank/);
    expect(memoryStats("js:30").activeBytes).toBe(0);
  }
});

test("an open checkpoint gives nothing once its file has shrunk, even what is still there", async () => {
  const path = join(scratchFolder(), "weights");
  await saveSafetensors(path, { a, b });
  using checkpoint = await openSafetensors(path);
  const before = await checkpoint.get("b");
  truncateSync(path, statSync(path).size - 1);
  for (const name of ["a", "b"]) {
    await expectRejection(checkpoint.get(name), "FORMAT", /shrank/);
    await expectRejection(checkpoint.view(name), "FORMAT", /shrank/);
  }
  expect(before.eq(b).all().item()).toBe(true);
});

test.skipIf(process.platform === "win32")(
  "an open checkpoint outlasts a save over its path, and a removal",
  async () => {
    const path = join(scratchFolder(), "weights");
    await saveSafetensors(path, { x: a });
    using checkpoint = await openSafetensors(path);
    await saveSafetensors(path, { x: b });
    rmSync(path);
    expect((await checkpoint.get("x")).eq(a).all().item()).toBe(true);
  },
);

test("a read that is under way outlasts a dispose of its checkpoint", async () => {
  const path = join(scratchFolder(), "weights");
  await saveSafetensors(path, { a });
  const checkpoint = await openSafetensors(path);
  const reading = checkpoint.get("a");
  checkpoint.dispose();
  expect((await reading).eq(a).all().item()).toBe(true);
});

test.each([
  ["shrink", (buffer) => buffer.resize(100)],
  ["are detached", (buffer) => structuredClone(buffer, { transfer: [buffer] })],
])("a checkpoint whose bytes %s says so", async (_, change) => {
  const bytes = encodeSafetensors({ a });
  const buffer = new ArrayBuffer(bytes.length, { maxByteLength: bytes.length });
  new Uint8Array(buffer).set(bytes);
  using checkpoint = await openSafetensors(buffer);
  change(buffer);
  await expectRejection(checkpoint.get("a"), "FORMAT", /shrank/);
});
