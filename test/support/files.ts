/** Helpers for tests of files and of the command. */

import { join } from "node:path";
import { ROOT } from "./config.js";
import { runNode } from "./expect.js";

/** Named tensors as plain data, to compare bit for bit in any order. */
export const contentsOf = (tensors) =>
  new Map(
    Array.from(Symbol.iterator in tensors ? tensors : Object.entries(tensors), ([name, x]) => [
      name,
      [x.dtype, x.shape, Buffer.from(x.toBytes()).toString("hex")],
    ]),
  );

/** A .npy file written by hand. */
export function npyFile(dictionary, data = new Uint8Array(), major = 1) {
  const length = Buffer.alloc(major === 1 ? 2 : 4);
  length.writeUInt16LE(dictionary.length);
  const start = Buffer.from(`\x93NUMPY${String.fromCharCode(major)}\0`, "latin1");
  return Buffer.concat([start, length, Buffer.from(dictionary), new Uint8Array(data.buffer)]);
}

export const npyHeader = (descr, shape, fortran = "False") =>
  `{'descr': '${descr}', 'fortran_order': ${fortran}, 'shape': ${shape}, }\n`;

export const COMMAND = join(ROOT, "dist/cli/main.js");
export const axten = (args, options?) => runNode([COMMAND, ...args], options);
