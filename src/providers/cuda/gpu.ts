/** One GPU's memory and queues: all of its provider but the kernels. */

import { isMainThread } from "node:worker_threads";
import type { Marker, Milestone, Provider, Queue, Queueing } from "../../runtime/provider.js";
import { CONSTANTS } from "./bindings.js";
import { Context } from "./context.js";
import { CudaEvent } from "./event.js";
import { received } from "./ffi.js";
import { Block, type Lane, Lanes } from "./lanes.js";
import { finishNow, Staging } from "./staging.js";

class LaneMilestone extends CudaEvent implements Milestone {
  /** The fault that had last been reported when it was recorded. */
  private readonly known: Lane["lastReported"];

  constructor(private readonly lane: Lane) {
    super(lane.context);
    this.known = lane.lastReported;
    this.record(lane.stream);
  }

  requireSound(): void {
    this.lane.requireSound(this.known);
  }
}

class LaneQueue implements Queue {
  constructor(
    private readonly lanes: Lanes,
    readonly lane: Lane,
  ) {}

  within<T>(issue: () => T): T {
    const outer = this.lanes.current;
    this.lanes.current = this.lane;
    try {
      return issue();
    } finally {
      this.lanes.current = outer;
    }
  }

  mark(): Marker {
    return new CudaEvent(this.lane.context, true).record(this.lane.stream);
  }

  follow(marker: Marker): void {
    this.lane.waitFor(marker as CudaEvent);
  }

  milestone(): Milestone {
    return new LaneMilestone(this.lane);
  }
}

const laneOf = (queue: Queue): Lane => (queue as LaneQueue).lane;

export class Gpu implements Provider<Block>, Queueing<Block> {
  readonly context: Context;
  readonly lanes: Lanes;
  readonly queueing = this;
  private readonly staging: Staging;
  private readonly usual: Queue;
  private readonly blocks = new Set<Block>();
  private reclaim = (): void => {};

  constructor(index: number) {
    this.context = new Context(index);
    this.lanes = new Lanes(this.context);
    this.staging = new Staging(this.context);
    this.usual = new LaneQueue(this.lanes, this.lanes.usual);
    // The context outlives a worker thread, and so would the memory that it had there.
    if (!isMainThread) {
      process.once("exit", () => {
        for (const block of this.blocks) this.free(block);
      });
    }
  }

  attach(reclaim: () => void): void {
    this.reclaim = reclaim;
  }

  /** A kernel's working memory, which bypasses the pool and so must make it give way. */
  allocateScratch(byteLength: number): Block {
    try {
      return this.allocate(byteLength);
    } catch {
      this.reclaim();
      return this.allocate(byteLength);
    }
  }

  allocate(byteLength: number): Block {
    const driver = this.context.enter();
    const lane = this.lanes.current;
    const address = received((slot) => {
      const status = driver.attempt.cuMemAllocAsync(slot, byteLength, lane.stream);
      if (status !== CONSTANTS.CUDA_ERROR_OUT_OF_MEMORY) return driver.check("cuMemAllocAsync", status);
      this.trim();
      driver.call.cuMemAllocAsync(slot, byteLength, lane.stream);
    });
    const block = new Block(address, lane);
    this.blocks.add(block);
    return block;
  }

  /** On the lane that wrote it, so that freeing a stream's result does not hold up the caller's own work. */
  free(block: Block): void {
    if (!this.blocks.delete(block)) return;
    const lane = block.writer;
    const address = lane.use(block, true);
    this.context.enter().call.cuMemFreeAsync(address, lane.stream);
  }

  /** Blocks that were freed come back to the driver's pool only once their streams have got that far. */
  trim(): void {
    const { call } = this.context.enter();
    call.cuCtxSynchronize();
    call.cuMemPoolTrimTo(this.context.memoryPool, 0);
  }

  write(block: Block, byteOffset: number, bytes: Uint8Array): void {
    finishNow(this.staging.upload(this.lanes.current, block, byteOffset, bytes));
  }

  read(block: Block, byteOffset: number, into: Uint8Array): void {
    finishNow(this.staging.download(this.lanes.current, block, byteOffset, into));
    this.lanes.current.requireSound(this.lanes.current.lastReported);
  }

  writeLater(queue: Queue, block: Block, byteOffset: number, bytes: Uint8Array): Promise<void> {
    return this.staging.finishLater(this.staging.upload(laneOf(queue), block, byteOffset, bytes), bytes.length);
  }

  async readLater(queue: Queue, block: Block, byteOffset: number, into: Uint8Array): Promise<void> {
    const lane = laneOf(queue);
    const known = lane.lastReported;
    await this.staging.finishLater(this.staging.download(lane, block, byteOffset, into), into.length);
    lane.requireSound(known);
  }

  copyFromPeer(block: Block, byteOffset: number, source: unknown, sourceOffset: number, byteLength: number): boolean {
    if (!(source instanceof Block)) return false;
    const [lane, theirs] = [this.lanes.current, source.writer];
    const [to, from] = [lane.use(block, true) + byteOffset, theirs.use(source, false) + sourceOffset];
    lane.follow(theirs);
    lane.dependOn(theirs);
    this.context
      .enter()
      .call.cuMemcpyPeerAsync(to, this.context.handle, from, theirs.context.handle, byteLength, lane.stream);
    // The other GPU knows this read only as one on its own lane, so that lane must not get ahead of it.
    theirs.follow(lane);
    return true;
  }

  pointer(block: Block): bigint {
    return BigInt(block.address);
  }

  createQueue(): Queue {
    return new LaneQueue(this.lanes, this.lanes.next());
  }

  usualQueue(): Queue {
    return this.usual;
  }

  isBusy(block: Block): boolean {
    return this.lanes.current.wouldWait(block);
  }
}
