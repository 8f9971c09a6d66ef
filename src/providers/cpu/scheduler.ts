/**
 * Decides whether a cpu kernel runs now or in the background. All the cpu's streams share one background thread, since
 * they would compete for the same cores anyway; that keeps them in order with each other at no cost.
 */

import { bytesFor } from "../../core/dtype.js";
import { type LoopPlan, reachOf } from "../../plan/loop.js";
import { HostMemory } from "../../runtime/host-memory.js";
import type { Input, Operand, Queue, Queueing } from "../../runtime/provider.js";
import type { Addon, NativeKernels } from "./addon.js";
import { Background, type Owner } from "./background.js";
import { CommandBlock } from "./command.js";

const memoryOf = (operand: Input): HostMemory | undefined => operand.storage?.handle as HostMemory | undefined;

/** A caller can detach a lent buffer at any time, so the background thread is given a copy of what it will read. */
function safeToQueue(plan: LoopPlan, operand: Input, index: number): Input {
  const memory = memoryOf(operand);
  if (memory === undefined || !memory.isLent || memory.isShared) return operand;
  memory.checkIntact();
  const { type, byteOffset } = operand as Operand;
  const [least, greatest] = reachOf(plan, index);
  const before = bytesFor(type, -least);
  const start = memory.byteOffset + byteOffset - before;
  const copy = memory.buffer.slice(start, start + before + bytesFor(type, greatest + 1));
  return { type, storage: { handle: new HostMemory(copy, 0, copy.byteLength) }, byteOffset: before };
}

export class Scheduler implements Queueing<HostMemory> {
  readonly block: CommandBlock;
  private background: Background | undefined;
  private usual: Queue | undefined;
  /** The stream whose `run` is issuing ops. */
  private current: Owner | undefined;

  constructor(
    private readonly addon: Addon,
    native: NativeKernels,
  ) {
    this.block = new CommandBlock(addon, native);
  }

  get isQueueing(): boolean {
    return this.current !== undefined;
  }

  /** The first `written` operands are outputs. `name` is for messages, and `tail` ends the command. */
  run(
    name: string,
    family: number,
    op: number,
    parameter: number,
    plan: LoopPlan,
    operands: readonly Input[],
    written = 1,
    tail?: readonly number[],
  ): void {
    const { background, block, current: owner } = this;
    if (background !== undefined && owner !== undefined && !memoryOf(operands[0])?.isLent) {
      const safe = operands.map((operand, index) => safeToQueue(plan, operand, index));
      const memories = safe.flatMap((operand) => memoryOf(operand) ?? []);
      background.push(block.take(block.encode(family, op, parameter, plan, safe, tail)), {
        owner,
        name,
        plan,
        memories,
        written,
      });
      return;
    }
    if (background !== undefined) {
      // Queued work may be reading shared memory through another tensor, which no fence of this one would show.
      if (memoryOf(operands[0])?.isShared) background.wait();
      // Inputs first, for an output that is also an input forgets its failure.
      for (let n = operands.length - 1; n >= 0; n--) memoryOf(operands[n])?.fence?.settle(n < written);
    }
    block.encode(family, op, parameter, plan, operands, tail);
    block.execute(name, plan);
  }

  createQueue(): Queue {
    this.background ??= new Background(new this.addon.Queue());
    const { background } = this;
    const owner: Owner = { failure: undefined };
    return {
      within: (issue) => {
        const outer = this.current;
        this.current = owner;
        try {
          return issue();
        } finally {
          this.current = outer;
        }
      },
      mark: () => background.mark(),
      follow: () => {},
      milestone: () => background.mark(owner),
    };
  }

  usualQueue(): Queue {
    this.usual ??= this.createQueue();
    return this.usual;
  }

  isBusy(memory: HostMemory): boolean {
    return memory.fence !== undefined && this.current === undefined;
  }
}
