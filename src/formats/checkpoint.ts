/** Checkpoint: an open file whose tensors are read on demand. */

import { checkOptions } from "../core/arguments.js";
import { bytesFor, type DType, type ElementType, elementType, TYPES } from "../core/dtype.js";
import { show, TensorError } from "../core/errors.js";
import type { Shape } from "../core/shape.js";
import { moveBytes } from "../ops/bytes.js";
import { cast, withShape } from "../ops/copy.js";
import { makeArray } from "../ops/read.js";
import { allocate, tidy, type View } from "../ops/view.js";
import { narrow } from "../ops/views.js";
import type { Device } from "../runtime/device.js";
import { type HostMemory, MAX_SPAN } from "../runtime/host-memory.js";
import { resolveDevice } from "../runtime/registry.js";
import { Tensor } from "../tensor/tensor.js";
import { lookUp } from "./names.js";
import type { ByteSource } from "./source.js";
import { Weights } from "./weights.js";

/** What a checkpoint's header says of one tensor. */
export interface TensorInfo {
  readonly dtype: DType;
  readonly shape: Shape;
  readonly byteLength: number;
}

/** One tensor's stored bytes: row-major and little-endian. */
export interface TensorView {
  readonly dtype: DType;
  readonly shape: Shape;
  readonly bytes: Uint8Array;
}

/** Where loaded tensors go. */
export interface LoadOptions {
  /** `"cpu"` by default. */
  device?: string;
  /** A floating-point dtype to convert the floating-point tensors to. The others keep theirs. */
  dtype?: DType;
}

/** @internal */
export interface Entry {
  /** Undefined for a type that the format has and we lack. */
  readonly dtype: DType | undefined;
  /** The file's own name for the type. */
  readonly storedAs: string;
  readonly shape: Shape;
  readonly source: ByteSource;
  readonly position: number;
  readonly byteLength: number;
}

interface Placement {
  readonly device: Device;
  readonly floatType: ElementType | undefined;
}

/** @internal */
export function placementOf(op: string, options: LoadOptions | undefined): Placement {
  const { device, dtype } = checkOptions(op, options, ["device", "dtype"]);
  const floatType = dtype === undefined ? undefined : elementType(op, dtype);
  if (floatType !== undefined && floatType.kind !== "float") {
    throw new TensorError("DTYPE", `${op}: dtype converts between floating-point types, so it cannot be ${dtype}`);
  }
  return { device: resolveDevice(op, device), floatType };
}

/** A tensor that is converted or uploaded passes through the cpu in pieces of this many elements. */
const STAGED_ELEMENTS = 2 ** 20;

/** Runs `steps` on a view that is not yet any tensor's, and gives its memory back if they fail or `keep` is false. */
async function holding(view: View, keep: boolean, steps: () => Promise<void>): Promise<View> {
  let succeeded = false;
  try {
    await steps();
    succeeded = true;
    return view;
  } finally {
    if (!succeeded || !keep) view.device.pool.recycle(view.storage);
  }
}

/** An open checkpoint. Only its header has been read. Dispose it to close the file. */
export class Checkpoint {
  /** The tensors' names, in the order of their data. */
  readonly names: readonly string[];
  /** The file's own notes. */
  readonly metadata: Readonly<Record<string, string>>;
  readonly #entries: ReadonlyMap<string, Entry>;
  #sources: readonly ByteSource[] | undefined;

  /** @internal */
  constructor(entries: ReadonlyMap<string, Entry>, metadata: Record<string, string>, sources: readonly ByteSource[]) {
    this.names = Object.freeze([...entries.keys()]);
    this.metadata = Object.freeze(metadata);
    this.#entries = entries;
    this.#sources = sources;
  }

  #find(op: string, name: string): Entry & { dtype: DType } {
    this.#requireOpen(op);
    const entry = lookUp(op, this.#entries, name);
    if (entry.dtype !== undefined) return { ...entry, dtype: entry.dtype };
    const problem = `tensor ${show(name)} has the dtype ${entry.storedAs}, which this library lacks`;
    throw new TensorError("UNSUPPORTED", `${op}: ${problem}; the others can be read one by one with openSafetensors`);
  }

  #requireOpen(op: string): void {
    if (this.#sources === undefined) throw new TensorError("DISPOSED", `${op}: the checkpoint was disposed`);
  }

  /** Reads `length` bytes of a tensor from `skip`, into the spans that `span` gives. */
  async #read(
    op: string,
    entry: Entry,
    skip: number,
    length: number,
    span: (at: number, size: number) => Uint8Array,
  ): Promise<void> {
    for (let done = 0; done < length; done += MAX_SPAN) {
      this.#requireOpen(op);
      await entry.source.read(op, span(done, Math.min(MAX_SPAN, length - done)), entry.position + skip + done);
    }
  }

  #readInto(op: string, entry: Entry, skip: number, host: View): Promise<void> {
    const memory = host.storage.hostMemory as HostMemory;
    return this.#read(op, entry, skip, host.byteLength, (at, size) => memory.bytes(at, size));
  }

  async #load(op: string, name: string, { device, floatType }: Placement): Promise<View> {
    const entry = this.#find(op, name);
    const stored = TYPES[entry.dtype];
    const type = stored.kind === "float" ? (floatType ?? stored) : stored;
    const out = allocate(op, device, type, entry.shape);
    if (type === stored && device.isHost) return holding(out, true, () => this.#readInto(op, entry, 0, out));
    return holding(out, true, async () => {
      const flat = withShape(op, out, [out.numel]);
      for (let done = 0; done < out.numel; done += STAGED_ELEMENTS) {
        const piece = allocate(op, resolveDevice(op), stored, [Math.min(STAGED_ELEMENTS, out.numel - done)]);
        await holding(piece, false, async () => {
          await this.#readInto(op, entry, bytesFor(stored, done), piece);
          tidy(() => moveBytes(narrow(op, flat, 0, done, piece.numel), cast(op, piece, type)));
        });
      }
    });
  }

  /** A tensor's dtype, shape and size, without reading it. */
  info(name: string): TensorInfo {
    const { dtype, shape, byteLength } = this.#find("info", name);
    return { dtype, shape: [...shape], byteLength };
  }

  /** A copy of a tensor's stored bytes. */
  async view(name: string): Promise<TensorView> {
    const entry = this.#find("view", name);
    const bytes = makeArray("view", show(name), () => new Uint8Array(entry.byteLength));
    await this.#read("view", entry, 0, bytes.length, (at, size) => bytes.subarray(at, at + size));
    return { dtype: entry.dtype, shape: [...entry.shape], bytes };
  }

  /** Reads one tensor. */
  async get(name: string, options?: LoadOptions): Promise<Tensor> {
    return new Tensor(await this.#load("get", name, placementOf("get", options)));
  }

  /** @internal */
  async loadAll(op: string, placement: Placement): Promise<Weights> {
    for (const name of this.names) this.#find(op, name);
    const weights = new Weights();
    try {
      for (const name of this.names) weights.add(name, await this.#load(op, name, placement));
      return weights;
    } catch (error) {
      weights.dispose();
      throw error;
    }
  }

  /** Closes the file. Tensors that were read stay usable. Disposing twice is harmless. */
  dispose(): void {
    for (const source of this.#sources ?? []) source.close();
    this.#sources = undefined;
  }

  /** Disposes it at the end of a `using` block. */
  [Symbol.dispose](): void {
    this.dispose();
  }
}
