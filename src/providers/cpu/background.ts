/** The cpu's background thread, as JavaScript tracks it: what is queued, what that keeps alive, and what failed. */

import type { TensorError } from "../../core/errors.js";
import type { LoopPlan } from "../../plan/loop.js";
import type { Fence, HostMemory } from "../../runtime/host-memory.js";
import type { Marker } from "../../runtime/provider.js";
import type { NativeQueue } from "./addon.js";
import { failureOf } from "./command.js";

/** Whose work a command is. */
export interface Owner {
  /** Not yet reported, oldest first. */
  failures: { readonly ticket: number; readonly error: TensorError }[];
  /** What its work has touched since then. Their fences stay until the report, so that reading them throws. */
  readonly doubtful: HostMemory[];
}

export interface Job {
  readonly owner: Owner;
  readonly name: string;
  readonly plan: LoopPlan;
  /** Those that it writes come first. */
  readonly memories: readonly HostMemory[];
  readonly written: number;
}

/** With this many commands waiting, the caller waits for half of them, which bounds the memory that they take. */
const MOST_WAITING = 2 ** 16;
const RETIRE_EVERY = 64;
const READ_CLOCK = new Float64Array(0);

class TicketFence implements Fence {
  lastUse = 0;
  lastWrite = 0;
  writer: Owner | undefined;

  constructor(private readonly background: Background) {}

  settle(writing: boolean): void {
    this.background.wait(writing ? this.lastUse : this.lastWrite);
    const failure = this.writer?.failures[0];
    if (!writing && failure !== undefined && failure.ticket <= this.lastWrite) throw failure.error;
  }
}

export class TicketMarker implements Marker {
  milliseconds = NaN;

  constructor(
    private readonly background: Background,
    readonly ticket: number,
  ) {}

  isReached(): boolean {
    return this.background.retire() >= this.ticket;
  }

  millisecondsTo(later: Marker): number {
    const end = later as TicketMarker;
    this.background.wait(Math.max(this.ticket, end.ticket));
    return end.milliseconds - this.milliseconds;
  }
}

export class Background {
  private readonly waiting = new Map<number, Job | TicketMarker>();
  /** Where one owner reads another's unfinished result, and so shares any failure before it. */
  private borrowings: [ticket: number, reader: Owner, writer: Owner, written: number][] = [];
  private issued = 0;
  private retired = 0;

  constructor(private readonly native: NativeQueue) {}

  push(command: Float64Array, job: Job): void {
    this.native.push(command);
    const ticket = ++this.issued;
    this.waiting.set(ticket, job);
    for (const [index, memory] of job.memories.entries()) {
      memory.fence ??= new TicketFence(this);
      const fence = memory.fence as TicketFence;
      fence.lastUse = ticket;
      if (index >= job.written && fence.writer && fence.writer !== job.owner)
        this.borrowings.push([ticket, job.owner, fence.writer, fence.lastWrite]);
      if (index >= job.written) continue;
      fence.lastWrite = ticket;
      fence.writer = job.owner;
    }
    if (this.waiting.size > MOST_WAITING) this.wait(ticket - MOST_WAITING / 2);
    else if (ticket % RETIRE_EVERY === 0) this.retire();
  }

  mark(): TicketMarker {
    this.native.push(READ_CLOCK);
    const marker = new TicketMarker(this, ++this.issued);
    this.waiting.set(marker.ticket, marker);
    return marker;
  }

  /** Blocks until a ticket is done; by default, the last. */
  wait(ticket = this.issued): void {
    if (ticket <= this.retired) return;
    this.native.wait(ticket);
    this.retire();
  }

  /** Lets go of the work that is done, and gives its last ticket. */
  retire(): number {
    const completed = this.native.completed();
    for (const report of this.native.takeReports()) {
      const { ticket } = report;
      const entry = this.waiting.get(ticket) as Job | TicketMarker;
      if (entry instanceof TicketMarker) entry.milliseconds = report.milliseconds;
      else entry.owner.failures.push({ ticket, error: failureOf(entry.name, entry.plan, report) });
    }
    for (const [
      ticket,
      reader,
      {
        failures: [failure],
      },
      written,
    ] of this.borrowings) {
      if (ticket <= completed && failure?.ticket <= written) reader.failures.push({ ticket, error: failure.error });
    }
    this.borrowings = this.borrowings.filter(([ticket]) => ticket > completed);
    while (this.retired < completed) {
      const entry = this.waiting.get(++this.retired) as Job | TicketMarker;
      this.waiting.delete(this.retired);
      if (entry instanceof TicketMarker) continue;
      if (entry.owner.failures.length > 0) entry.owner.doubtful.push(...entry.memories);
      else this.unfence(entry.memories);
    }
    return completed;
  }

  /** Takes the fences off those memories that have no more work queued. */
  unfence(memories: readonly HostMemory[]): void {
    for (const memory of memories) {
      if (memory.fence instanceof TicketFence && memory.fence.lastUse <= this.retired) memory.fence = undefined;
    }
  }
}
