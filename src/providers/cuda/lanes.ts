/** A GPU's streams, and the bookkeeping that orders the uses of a block across them. */

import { indexError, type TensorError } from "../../core/errors.js";
import { INDEX_OPS } from "../../runtime/provider.js";
import { CONSTANTS } from "./bindings.js";
import type { Context } from "./context.js";
import { CudaEvent } from "./event.js";
import { received } from "./ffi.js";

/** A block of device memory. Times are readings of the clock of the lane in question. */
export class Block {
  writtenAt: number;
  /** By lane number, the time of its last read since it was written. */
  readonly readAt: (number | undefined)[] = [];

  constructor(
    readonly address: number,
    public writer: Lane,
  ) {
    this.writtenAt = writer.clock;
  }
}

/**
 * Where a kernel reports a bad index: 1 + the op's place in `INDEX_OPS`, negated if the indices are unsigned; the index;
 * and the axis's size.
 */
export const FAULT_WORDS = 3;

/** One CUDA stream. */
export class Lane {
  readonly stream: number;
  /** Goes up each time that another lane is made to wait for this one. */
  clock = 0;
  /** By lane number: all that lane's work before this time is already ordered before this lane's next. */
  private readonly caughtUp: number[] = [];
  private readonly link: CudaEvent;
  lastReported: TensorError | undefined;
  /** The lanes whose unfinished results have been read here, and a fault of theirs that is yet to be reported here. */
  private readonly sources = new Set<Lane>();
  private readonly dependants = new Set<Lane>();
  private inherited: TensorError | undefined;

  constructor(
    readonly context: Context,
    /** All the lanes of this GPU, this one included. */
    private readonly siblings: readonly Lane[],
    readonly number: number,
    readonly faultAddress: number,
    private readonly fault: BigInt64Array,
  ) {
    this.stream = received((slot) => context.enter().call.cuStreamCreate(slot, CONSTANTS.CU_STREAM_NON_BLOCKING));
    this.link = new CudaEvent(context);
    fault.fill(0n);
  }

  waitFor(event: CudaEvent): void {
    this.context.enter().call.cuStreamWaitEvent(this.stream, event.handle, 0);
  }

  /** Orders this lane's next work after all that another lane, on any GPU, has now. */
  follow(other: Lane): void {
    this.waitFor(other.link.record(other.stream));
  }

  private lags(other: Lane, time: number | undefined): boolean {
    return other !== this && time !== undefined && time >= (this.caughtUp[other.number] ?? 0);
  }

  private catchUp(other: Lane, time: number | undefined): void {
    if (!this.lags(other, time)) return;
    this.follow(other);
    this.caughtUp[other.number] = ++other.clock;
  }

  /** Notes that this lane reads another's unfinished result, and so shares its faults and those of its own sources. */
  dependOn(other: Lane): void {
    this.inherited ??= other.inherited;
    for (const source of [other, ...other.sources]) {
      if (source === this) continue;
      this.sources.add(source);
      source.dependants.add(this);
    }
  }

  /** Comes before any work on a block. Lanes that only read it do not wait for each other. */
  use(block: Block, writing: boolean): number {
    if (!writing && this.lags(block.writer, block.writtenAt)) this.dependOn(block.writer);
    this.catchUp(block.writer, block.writtenAt);
    if (writing) {
      for (let lane = 0; lane < block.readAt.length; lane++) {
        this.catchUp(this.siblings[lane], block.readAt[lane]);
        block.readAt[lane] = undefined;
      }
      block.writer = this;
      block.writtenAt = this.clock;
    } else {
      block.readAt[this.number] = this.clock;
    }
    return block.address;
  }

  /** Whether writing a block would make this lane wait for another. */
  wouldWait(block: Block): boolean {
    if (this.siblings.length === 1) return false;
    return (
      this.lags(block.writer, block.writtenAt) ||
      block.readAt.some((time, lane) => this.lags(this.siblings[lane], time))
    );
  }

  private ownFault(): TensorError | undefined {
    const [op, index, size] = this.fault;
    return op === 0n ? undefined : indexError(INDEX_OPS[Math.abs(Number(op)) - 1], index, Number(size), op < 0n);
  }

  /**
   * Throws, once, a bad index that finished kernels have met, here or on a lane whose results were read here. A wait that
   * was already under way when a fault was reported throws it too, so it passes the `lastReported` that it began with.
   */
  requireSound(known: TensorError | undefined): void {
    const own = this.ownFault();
    if (own !== undefined) {
      this.fault[0] = 0n;
      for (const lane of this.dependants) if (lane.sources.delete(this)) lane.inherited ??= own;
    }
    const fault = own ?? this.inherited ?? [...this.sources].map((lane) => lane.ownFault()).find(Boolean);
    this.inherited = undefined;
    this.sources.clear();
    this.lastReported = fault ?? this.lastReported;
    if (this.lastReported !== known) throw this.lastReported;
  }
}

/** Streams share these in turn, so that making one costs nothing and none need be destroyed. */
const MOST_LANES = 32;

export class Lanes {
  /** For work outside any stream. It is a stream of our own, as the legacy one is not ordered with the others. */
  readonly usual: Lane;
  /** Where ops go now. */
  current: Lane;
  private readonly all: Lane[] = [];
  private readonly faults;
  private handedOut = 0;

  constructor(private readonly context: Context) {
    this.faults = context.pin(MOST_LANES * FAULT_WORDS * 8);
    this.usual = this.at(0);
    this.current = this.usual;
  }

  next(): Lane {
    return this.at(1 + (this.handedOut++ % (MOST_LANES - 1)));
  }

  private at(number: number): Lane {
    const { address, bytes } = this.faults;
    const offset = number * FAULT_WORDS * 8;
    this.all[number] ??= new Lane(
      this.context,
      this.all,
      number,
      address + offset,
      new BigInt64Array(bytes.buffer, offset, FAULT_WORDS),
    );
    return this.all[number];
  }
}
