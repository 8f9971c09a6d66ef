/** Writes safetensors checkpoints. */

import { checkOptions, isOptions } from "../core/arguments.js";
import { show, TensorError } from "../core/errors.js";
import { withShape } from "../ops/copy.js";
import { makeArray, readStoredBytes } from "../ops/read.js";
import type { View } from "../ops/view.js";
import { narrow, select } from "../ops/views.js";
import { viewOf } from "../tensor/handle.js";
import type { Tensor } from "../tensor/tensor.js";
import { isPath, replaceFile } from "./files.js";
import { CODES, LENGTH_BYTES, MAX_HEADER_BYTES, METADATA_KEY, PACKED_KEY } from "./safetensors-dtypes.js";
import { Weights } from "./weights.js";

/** Tensors by name: `Weights`, a map or a record. */
export type NamedTensors = Iterable<readonly [string, Tensor]> | Readonly<Record<string, Tensor>>;

/** What is saved beside the tensors. */
export interface SaveOptions {
  metadata?: Readonly<Record<string, string>>;
}

type Named = readonly [name: string, view: View];

/** The most elements that are on their way to the file at once. */
const PIECE_ELEMENTS = 2 ** 22;
const CODE_OF = new Map([...CODES].map(([code, [, dtype]]) => [dtype, code]));
const LONE_SURROGATE = /\p{Surrogate}/u;

function requireText(op: string, what: string, text: unknown): void {
  if (typeof text === "string" && !LONE_SURROGATE.test(text)) return;
  throw new TensorError("FORMAT", `${op}: ${what} must be a string of valid Unicode, not ${show(text)}`);
}

function pairsOf(op: string, tensors: unknown): unknown[] {
  if (typeof tensors === "object" && tensors !== null && Symbol.iterator in tensors)
    return [...(tensors as Iterable<unknown>)];
  if (isOptions(tensors)) return Object.entries(tensors);
  throw new TensorError("DTYPE", `${op}: expected Weights, a Map or a record of tensors, not ${show(tensors)}`);
}

/** The widest types come first, which aligns every tensor for readers that map the file. */
function namedViews(op: string, tensors: unknown): Named[] {
  const views = new Map(tensors instanceof Weights ? tensors.views(op) : []);
  for (const pair of tensors instanceof Weights ? [] : pairsOf(op, tensors)) {
    if (!Array.isArray(pair)) throw new TensorError("DTYPE", `${op}: expected [name, tensor], not ${show(pair)}`);
    const [name, tensor] = pair;
    requireText(op, "a tensor's name", name);
    if (name === METADATA_KEY || views.has(name)) {
      throw new TensorError(
        "FORMAT",
        `${op}: the name ${show(name)} is ${views.has(name) ? "given twice" : "reserved"}`,
      );
    }
    views.set(name, viewOf(`${op}: ${show(name)}`, tensor));
  }
  return [...views].sort(([, a], [, b]) => b.type.bits - a.type.bits);
}

function metadataEntries(op: string, options: SaveOptions | undefined): [string, string][] {
  const { metadata = {} } = checkOptions(op, options, ["metadata"]);
  if (!isOptions(metadata))
    throw new TensorError("FORMAT", `${op}: the metadata must be a record, not ${show(metadata)}`);
  const entries = Object.entries(metadata);
  for (const [key, value] of entries) {
    requireText(op, "a metadata key", key);
    requireText(op, `the metadata value of ${show(key)}`, value);
    if (key === PACKED_KEY) throw new TensorError("FORMAT", `${op}: the metadata key ${show(key)} is reserved`);
  }
  return entries;
}

/** The length field and the header, padded with spaces to a multiple of the length field. */
function encodeHeader(op: string, views: readonly Named[], options: SaveOptions | undefined): Uint8Array {
  const metadata = metadataEntries(op, options);
  const packed: [string, object][] = [];
  let end = 0;
  const fields = views.map(([name, { type, shape, numel, byteLength }]): [string, object] => {
    const code = byteLength === numel * (type.bits / 8) ? CODE_OF.get(type.name) : undefined;
    if (code === undefined) packed.push([name, { dtype: type.name, shape }]);
    end += byteLength;
    return [name, { dtype: code ?? "U8", shape: code ? shape : [byteLength], data_offsets: [end - byteLength, end] }];
  });
  if (packed.length > 0) metadata.push([PACKED_KEY, JSON.stringify(Object.fromEntries(packed))]);
  if (metadata.length > 0) fields.unshift([METADATA_KEY, Object.fromEntries(metadata)]);
  const json = new TextEncoder().encode(JSON.stringify(Object.fromEntries(fields)));
  const length = Math.ceil(json.length / LENGTH_BYTES) * LENGTH_BYTES;
  if (length > MAX_HEADER_BYTES) {
    throw new TensorError("FORMAT", `${op}: the header would take ${length} bytes, which is over the 100 MB limit`);
  }
  const header = new Uint8Array(LENGTH_BYTES + length).fill(" ".charCodeAt(0));
  new DataView(header.buffer).setBigUint64(0, BigInt(length), true);
  header.set(json, LENGTH_BYTES);
  return header;
}

/** A view's bytes in row-major order, in pieces, so that no large tensor is copied whole. */
function* piecesOf(op: string, view: View): Generator<Uint8Array> {
  if (view.numel <= PIECE_ELEMENTS) {
    yield readStoredBytes(op, view);
    return;
  }
  const x = view.contiguous ? withShape(op, view, [view.numel]) : view;
  const rows = x.shape[0];
  const step = Math.floor(PIECE_ELEMENTS / (x.numel / rows));
  for (let row = 0; row < rows; row += Math.max(1, step)) {
    yield* piecesOf(op, step === 0 ? select(x, 0, row) : narrow(op, x, 0, row, Math.min(step, rows - row)));
  }
}

function* fileOf(op: string, header: Uint8Array, views: readonly Named[]): Generator<Uint8Array> {
  yield header;
  for (const [, view] of views) yield* piecesOf(op, view);
}

/** The bytes of a safetensors file that holds the tensors. */
export function encodeSafetensors(tensors: NamedTensors, options?: SaveOptions): Uint8Array {
  const op = "encodeSafetensors";
  const views = namedViews(op, tensors);
  const header = encodeHeader(op, views, options);
  const size = views.reduce((total, [, view]) => total + view.byteLength, header.length);
  const bytes = makeArray(op, `${size} bytes`, () => new Uint8Array(size));
  let done = 0;
  for (const piece of fileOf(op, header, views)) {
    bytes.set(piece, done);
    done += piece.length;
  }
  return bytes;
}

/**
 * Writes the tensors to a safetensors file, from any device or view. An earlier file is replaced only once the new one is
 * whole. The tensors may be disposed as soon as this has been called, but not written to until it has finished.
 */
export async function saveSafetensors(path: string | URL, tensors: NamedTensors, options?: SaveOptions): Promise<void> {
  const op = "saveSafetensors";
  if (!isPath(path)) throw new TensorError("DTYPE", `${op}: expected a path, not ${show(path)}`);
  const views = namedViews(op, tensors);
  const header = encodeHeader(op, views, options);
  for (const [, view] of views) view.storage.retain();
  try {
    await replaceFile(op, path, fileOf(op, header, views));
  } finally {
    for (const [, view] of views) view.storage.release();
  }
}
