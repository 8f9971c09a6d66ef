/** Opens and loads safetensors checkpoints. */

import { show, TensorError } from "../core/errors.js";
import { asView } from "../tensor/from-data.js";
import { Checkpoint, type Entry, type LoadOptions, placementOf } from "./checkpoint.js";
import { isPath, openFile } from "./files.js";
import { identifyImpostor, SNIFFED_BYTES } from "./impostors.js";
import { LENGTH_BYTES, MAX_HEADER_BYTES } from "./safetensors-dtypes.js";
import { type Header, Malformed, parseHeader } from "./safetensors-header.js";
import { type ByteSource, memorySource } from "./source.js";
import type { Weights } from "./weights.js";

/** A file's path, or its contents. Contents are not copied until a tensor is read. */
export type CheckpointSource = string | URL | ArrayBufferView | ArrayBufferLike;

async function readRange(op: string, source: ByteSource, position: number, length: number): Promise<Uint8Array> {
  const bytes = new Uint8Array(length);
  await source.read(op, bytes, position);
  return bytes;
}

async function readHeader(op: string, source: ByteSource): Promise<Header> {
  const { size } = source;
  if (size === 0) throw new Malformed("it is an empty file");
  if (size < LENGTH_BYTES)
    throw new Malformed(`it is truncated: ${size} bytes is shorter than the 8-byte length field`);
  const length = new DataView((await readRange(op, source, 0, LENGTH_BYTES)).buffer).getBigUint64(0, true);
  if (length > MAX_HEADER_BYTES) throw new Malformed(`its header length, ${length} bytes, is over the 100 MB limit`);
  const dataStart = LENGTH_BYTES + Number(length);
  if (dataStart > size) {
    const sizes = `its header length, ${length}, runs past the end of the file, which has ${size} bytes`;
    throw new Malformed(`it is truncated inside the header: ${sizes}`);
  }
  return parseHeader(await readRange(op, source, LENGTH_BYTES, Number(length)), dataStart, size);
}

async function explain(op: string, source: ByteSource, problem: Malformed): Promise<TensorError> {
  const start = await readRange(op, source, 0, Math.min(source.size, SNIFFED_BYTES));
  // A real header that happens to follow a lookalike length has its own fault to report.
  const hasHeader = start[LENGTH_BYTES] === "{".charCodeAt(0) && start[LENGTH_BYTES - 1] === 0;
  const impostor = hasHeader ? undefined : identifyImpostor(start);
  const cause = impostor === undefined ? problem.message : `it is ${impostor}`;
  return new TensorError("FORMAT", `${op}: ${source.label} is not valid safetensors: ${cause}`);
}

function sourceOf(op: string, given: unknown): ByteSource | Promise<ByteSource> {
  if (isPath(given)) return openFile(op, given);
  if (typeof given === "object" && given !== null) return memorySource(asView(op, given));
  throw new TensorError("DTYPE", `${op}: expected a path or bytes, not ${show(given)}`);
}

async function open(op: string, given: unknown): Promise<Checkpoint> {
  const source = await sourceOf(op, given);
  try {
    const { entries, metadata } = await readHeader(op, source).catch(async (error: unknown) => {
      throw error instanceof Malformed ? await explain(op, source, error) : error;
    });
    const located = Array.from(entries, ([name, entry]): [string, Entry] => [name, { ...entry, source }]);
    return new Checkpoint(new Map(located), metadata, [source]);
  } catch (error) {
    source.close();
    throw error;
  }
}

/** Reads and validates the header of a safetensors file. Tensors are read as they are asked for. */
export function openSafetensors(source: CheckpointSource): Promise<Checkpoint> {
  return open("openSafetensors", source);
}

/** Reads every tensor of a safetensors file onto a device. */
export async function loadSafetensors(source: CheckpointSource, options?: LoadOptions): Promise<Weights> {
  const op = "loadSafetensors";
  const placement = placementOf(op, options);
  const checkpoint = await open(op, source);
  try {
    return await checkpoint.loadAll(op, placement);
  } finally {
    checkpoint.dispose();
  }
}
