/** NumPy and Python's safetensors read what we write, and the reverse, bit for bit. It installs them, or fails. */

import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { loadNpy, loadNpz, saveNpy, saveNpz, saveSafetensors } from "axten";
import { expect, test } from "vitest";
import { Inputs } from "../conformance/inputs.js";
import { ROOT } from "../support/config.js";
import { ARITHMETIC } from "../support/dtypes.js";
import { scratchFolder } from "../support/expect.js";
import { contentsOf } from "../support/files.js";

const run = (command, args) => execFileSync(command, args, { cwd: ROOT, encoding: "utf8" }).trim();
const python = join(run("scripts/conda-env.sh", ["torch"]), "bin/python");
const peer = (...args) => new Map(JSON.parse(run(python, ["test/interop/peer.py", ...args])));

test("we read every form that NumPy writes", async () => {
  const folder = scratchFolder();
  const expected = peer("write", folder);
  const alone = new Map();
  for (const name of expected.keys()) alone.set(name, await loadNpy(join(folder, `${name}.npy`)));
  expect(expected.size).toBe(192);
  expect(contentsOf(alone)).toEqual(expected);
  for (const name of ["plain.npz", "compressed.npz"])
    expect(contentsOf(await loadNpz(join(folder, name)))).toEqual(expected);
});

test.each([
  ["plain.npz", saveNpz, {}],
  ["compressed.npz", saveNpz, { compress: true }],
  ["model.safetensors.index.json", saveSafetensors, { maxShardBytes: 100 }],
])("Python reads our %s", async (name, save, options) => {
  const make = new Inputs("cpu");
  const tensors = new Map(
    ARITHMETIC.filter((dtype) => dtype !== "bfloat16").flatMap((dtype) => [
      ...[[7], [], [0, 2]].map((shape) => [`é/${dtype}${shape}`, make.bits(dtype, shape)]),
      [`${dtype} view`, make.bits(dtype, [3, 4]).transpose(0, 1)],
    ]),
  );
  const path = join(scratchFolder(), name);
  await save(path, tensors, options);
  expect(peer("read", path)).toEqual(contentsOf(tensors));
});

test("NumPy reads our .npy", async () => {
  const x = new Inputs("cpu").bits("float16", [3, 1, 5]);
  const path = join(scratchFolder(), "x.npy");
  await saveNpy(path, x);
  expect(peer("read", path)).toEqual(contentsOf({ x }));
});
