/** The cpu's background thread, as JavaScript tracks it: what is queued, what that keeps alive, and what failed. */

import type { TensorError } from "../../core/errors.js";
import type { LoopPlan } from "../../plan/loop.js";
import type { Fence, HostMemory } from "../../runtime/host-memory.js";
import type { Marker, Milestone } from "../../runtime/provider.js";
import type { NativeQueue } from "./addon.js";
import { failureOf } from "./command.js";

/** Whose work a command is. */
export interface Owner {
  /** The first since its last milestone. */
  failure: TensorError | undefined;
}

export interface Job {
  readonly owner: Owner;
  readonly name: string;
  readonly plan: LoopPlan;
  /** Those that it writes come first. */
  readonly memories: readonly HostMemory[];
  readonly written: number;
}

/** Past either of these the caller waits, which bounds what commands and forgotten results take. */
const MOST_WAITING = 2 ** 16;
const MOST_WAITING_BYTES = 2 ** 29;
const RETIRE_EVERY = 64;
const READ_CLOCK = new Float64Array(0);

class TicketFence implements Fence {
  lastUse = 0;
  lastWrite = 0;
  /** Why its contents are wrong: the work that wrote them failed, or read something that was wrong. */
  failure: TensorError | undefined;

  constructor(
    private readonly background: Background,
    private readonly memory: HostMemory,
    /** What it counts for in the bytes that are waiting. */
    public bytes: number,
  ) {}

  settle(writing: boolean): void {
    this.background.wait(writing ? this.lastUse : this.lastWrite);
    if (writing) this.memory.fence = undefined;
    else if (this.failure !== undefined) throw this.failure;
  }
}

const fenceOf = (memory: HostMemory): TicketFence | undefined => memory.fence as TicketFence | undefined;

export class TicketMarker implements Milestone {
  milliseconds = NaN;
  failure: TensorError | undefined;

  constructor(
    private readonly background: Background,
    readonly ticket: number,
    /** Whose failure it takes, if it is a milestone. */
    readonly owner: Owner | undefined,
  ) {}

  isReached(): boolean {
    return this.background.retire() >= this.ticket;
  }

  millisecondsTo(later: Marker): number {
    const end = later as TicketMarker;
    this.background.wait(Math.max(this.ticket, end.ticket));
    return end.milliseconds - this.milliseconds;
  }

  requireSound(): void {
    if (this.failure !== undefined) throw this.failure;
  }
}

export class Background {
  private readonly waiting = new Map<number, Job | TicketMarker>();
  private readonly failures = new Map<number, TensorError>();
  private waitingBytes = 0;
  private issued = 0;
  private retired = 0;

  constructor(private readonly native: NativeQueue) {}

  push(command: Float64Array, job: Job): void {
    this.native.push(command);
    const ticket = ++this.issued;
    this.waiting.set(ticket, job);
    for (const [index, memory] of job.memories.entries()) {
      const writes = index < job.written;
      const fence = fenceOf(memory) ?? new TicketFence(this, memory, writes ? memory.byteLength : 0);
      if (memory.fence === undefined) this.waitingBytes += fence.bytes;
      memory.fence = fence;
      fence.lastUse = ticket;
      if (writes) fence.lastWrite = ticket;
    }
    if (ticket % RETIRE_EVERY === 0) this.retire();
    // One large op may pass the bound by itself, and waiting for it would gain nothing.
    while (
      this.waiting.size > MOST_WAITING ||
      (this.waitingBytes > MOST_WAITING_BYTES && this.waiting.size > RETIRE_EVERY)
    ) {
      this.wait(this.retired + 1);
    }
  }

  mark(owner?: Owner): TicketMarker {
    this.native.push(READ_CLOCK);
    const marker = new TicketMarker(this, ++this.issued, owner);
    this.waiting.set(marker.ticket, marker);
    return marker;
  }

  /** Blocks until a ticket is done; by default, the last. */
  wait(ticket = this.issued): void {
    if (ticket <= this.retired) return;
    this.native.wait(ticket);
    this.retire();
  }

  /** Lets go of the work that is done, in order, and gives its last ticket. */
  retire(): number {
    const completed = this.native.completed();
    for (const report of this.native.takeReports()) {
      const entry = this.waiting.get(report.ticket) as Job | TicketMarker;
      if (entry instanceof TicketMarker) entry.milliseconds = report.milliseconds;
      else this.failures.set(report.ticket, failureOf(entry.name, entry.plan, report));
    }
    while (this.retired < completed) {
      const entry = this.waiting.get(++this.retired) as Job | TicketMarker;
      this.waiting.delete(this.retired);
      if (!(entry instanceof TicketMarker)) this.finish(entry);
      else if (entry.owner !== undefined) [entry.failure, entry.owner.failure] = [entry.owner.failure, undefined];
    }
    return completed;
  }

  /** A failure passes from inputs to outputs. A fence comes off when it has neither work nor a failure to tell of. */
  private finish({ owner, memories, written }: Job): void {
    const inherited = memories.slice(written).map((memory) => fenceOf(memory)?.failure);
    const failure = this.failures.get(this.retired) ?? inherited.find(Boolean);
    this.failures.delete(this.retired);
    owner.failure ??= failure;
    for (const [index, memory] of memories.entries()) {
      const fence = fenceOf(memory);
      if (fence === undefined) continue;
      if (index < written) fence.failure = failure;
      if (fence.lastUse > this.retired) continue;
      this.waitingBytes -= fence.bytes;
      fence.bytes = 0;
      if (fence.failure === undefined) memory.fence = undefined;
    }
  }
}
