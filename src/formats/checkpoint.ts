/** Checkpoint: an open file whose tensors are read on demand. */

import { checkOptions } from "../core/arguments.js";
import { bytesFor, type DType, type ElementType, elementType, TYPES } from "../core/dtype.js";
import { show, TensorError } from "../core/errors.js";
import { rowMajorStrides, type Shape } from "../core/shape.js";
import { moveBytes } from "../ops/bytes.js";
import { cast, clone, withShape } from "../ops/copy.js";
import { makeArray } from "../ops/read.js";
import { allocate, tidy, type View } from "../ops/view.js";
import { narrow } from "../ops/views.js";
import type { Device } from "../runtime/device.js";
import type { HostMemory } from "../runtime/host-memory.js";
import { resolveDevice } from "../runtime/registry.js";
import { Tensor } from "../tensor/tensor.js";
import { lookUp } from "./names.js";
import { overlapped, PROGRESS_OPTIONS, type ProgressOptions, Tracker } from "./progress.js";
import type { ByteSource } from "./source.js";
import { Weights } from "./weights.js";

/** What a checkpoint's header says of one tensor. */
export interface TensorInfo {
  /** The element type. */
  readonly dtype: DType;
  /** The size of each axis. */
  readonly shape: Shape;
  /** The bytes that its elements take. */
  readonly byteLength: number;
}

/** One tensor's stored bytes: row-major and little-endian. */
export interface TensorView {
  /** The element type. */
  readonly dtype: DType;
  /** The size of each axis. */
  readonly shape: Shape;
  /** Its elements as a file stores them: row-major and little-endian. */
  readonly bytes: Uint8Array;
}

/** Where loaded tensors go. */
export interface LoadOptions {
  /** `"cpu"` by default. */
  device?: string;
  /** A floating-point dtype to convert the floating-point tensors to. The others keep theirs. */
  dtype?: DType;
}

/** Where a whole file's tensors go, and how the load is followed. */
export interface LoadAllOptions extends LoadOptions, ProgressOptions {}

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
  /** Its first axis varies fastest, as in Fortran. */
  readonly columnMajor?: boolean;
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

/** Copying from the page cache into fresh memory is bound by one core, so reads of this size overlap, this many at once. */
const READ_BYTES = 2 ** 24;
const READS = 4;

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
  /** Set by `loadAll`, whose checkpoint no caller has. */
  #tracker: Tracker | undefined;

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
    const remedy = op.endsWith("Safetensors")
      ? "the others can be read one by one with openSafetensors"
      : "convert it in Python";
    throw new TensorError("UNSUPPORTED", `${op}: ${problem}; ${remedy}`);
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
    await overlapped(Math.ceil(length / READ_BYTES), READS, async (index) => {
      this.#requireOpen(op);
      const done = index * READ_BYTES;
      const size = Math.min(READ_BYTES, length - done);
      await entry.source.read(op, span(done, size), entry.position + skip + done);
      this.#tracker?.advance(size);
    });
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

  async #loadRowMajor(op: string, name: string, placement: Placement): Promise<View> {
    const loaded = await this.#load(op, name, placement);
    if (!this.#entries.get(name)?.columnMajor) return loaded;
    const { shape } = loaded;
    try {
      return tidy(() => clone(op, loaded.arranged(op, shape, rowMajorStrides(shape.toReversed()).toReversed())));
    } finally {
      loaded.device.pool.recycle(loaded.storage);
    }
  }

  /**
   * What the header says of every tensor, those whose dtype we lack too.
   * @internal
   */
  get entries(): ReadonlyMap<string, Entry> {
    return this.#entries;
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
    return new Tensor(await this.#loadRowMajor("get", name, placementOf("get", options)));
  }

  /** @internal */
  async loadAll(op: string, placement: Placement, tracker: Tracker): Promise<Weights> {
    const { names } = this;
    for (const name of names) this.#find(op, name);
    this.#tracker = tracker;
    tracker.start(this.#entries.values());
    const views: View[] = [];
    try {
      await overlapped(names.length, placement.device.isHost ? READS : 1, async (index) => {
        views[index] = await this.#loadRowMajor(op, names[index], placement);
      });
    } catch (error) {
      for (const view of views) view?.device.pool.recycle(view.storage);
      throw error;
    }
    const weights = new Weights();
    for (const [index, name] of names.entries()) weights.add(name, views[index]);
    return weights;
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

/**
 * Opens a source, reads all of it, and closes it.
 * @internal
 */
export async function loadWith(
  open: (op: string, source: unknown) => Promise<Checkpoint>,
  op: string,
  source: unknown,
  options: LoadAllOptions | undefined,
): Promise<Weights> {
  const { device, dtype, ...following } = checkOptions(op, options, ["device", "dtype", ...PROGRESS_OPTIONS]);
  const placement = placementOf(op, { device, dtype });
  const tracker = new Tracker(op, following);
  const checkpoint = await open(op, source);
  try {
    return await checkpoint.loadAll(op, placement, tracker);
  } finally {
    checkpoint.dispose();
  }
}
