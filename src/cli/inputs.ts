/** Opens a file of any format for the command, and walks its tensors in small pieces. */

import { extname } from "node:path";
import type { Checkpoint } from "../formats/checkpoint.js";
import { openNpy, openNpz } from "../formats/numpy-read.js";
import { openCheckpoint } from "../formats/safetensors-read.js";
import { scope } from "../runtime/scope.js";
import type { Tensor } from "../tensor/tensor.js";

const OPENERS = { safetensors: openCheckpoint, npy: openNpy, npz: openNpz };

export type FormatName = keyof typeof OPENERS;

/** By the extension; safetensors unless it is NumPy's. */
export function formatOf(path: string): FormatName {
  const extension = extname(path).slice(1).toLowerCase();
  return extension === "npy" || extension === "npz" ? extension : "safetensors";
}

export function openAny(op: string, path: string): Promise<Checkpoint> {
  return OPENERS[formatOf(path)](op, path);
}

const PIECE_ELEMENTS = 2 ** 18;

/** Calls `step`, in a scope, with the same flat run of each of several contiguous tensors of one size. */
export function inPieces(tensors: readonly Tensor[], step: (...pieces: Tensor[]) => void): void {
  for (let start = 0; start < tensors[0].numel; start += PIECE_ELEMENTS) {
    scope(() => step(...tensors.map((tensor) => tensor.reshape([-1]).slice(0, start, start + PIECE_ELEMENTS))));
  }
}

/** Exact, except for 64-bit integers past 2^53. */
export const numbersOf = (piece: Tensor): Float64Array => piece.cast("float64").toTypedArray();

export const isWideInteger = ({ dtype }: Tensor): boolean => dtype === "int64" || dtype === "uint64";
