/** Writes a kernel call into the block that the addon reads, and runs it with one native call an op, with no arguments. */

import { ELEMENT_TYPES, type ElementType } from "../../core/dtype.js";
import { type Elements, elementsOf } from "../../core/elements.js";
import { indexError, TensorError } from "../../core/errors.js";
import type { LoopPlan } from "../../plan/loop.js";
import type { HostMemory } from "../../runtime/host-memory.js";
import type { IndexPlan, Input } from "../../runtime/provider.js";
import type { Addon, NativeKernels, Outcome } from "./addon.js";
import { addressOf } from "./memory.js";

const SLOT_BITS = 64;

/** The addon's number for each of `names`. */
export function numbering(known: readonly string[], names: readonly string[]): number[] {
  return names.map((name) => {
    if (known.includes(name)) return known.indexOf(name);
    throw new TensorError("DEVICE", `cpu: the addon has no "${name}", so it is out of date; run "npm rebuild axten"`);
  });
}

export class CommandBlock {
  private readonly slots: Float64Array;
  readonly typeCodes: readonly number[];
  /** The block as each dtype, for writing immediates. */
  private readonly typedSlots: readonly Elements[];
  /** The addon gets only addresses, so this keeps their buffers from being collected while it runs. */
  protected inUse: readonly Input[] | undefined;

  constructor(
    private readonly addon: Addon,
    private readonly native: NativeKernels,
  ) {
    const { block, names } = native;
    this.slots = new Float64Array(block);
    this.typeCodes = numbering(
      names.dtypes,
      ELEMENT_TYPES.map((type) => type.name),
    );
    this.typedSlots = ELEMENT_TYPES.map((type) => elementsOf(type, block, 0, block.byteLength));
  }

  /** Writes a command into the block, and gives the number of slots that it takes. */
  encode(
    family: number,
    op: number,
    parameter: number,
    plan: LoopPlan,
    operands: readonly Input[],
    tail?: readonly number[],
  ): number {
    this.inUse = operands;
    const { slots } = this;
    const { shape } = plan;
    slots[0] = family;
    slots[1] = op;
    slots[2] = parameter;
    slots[3] = shape.length;
    slots[4] = operands.length;
    let next = 5;
    for (let loop = 0; loop < shape.length; loop++) slots[next++] = shape[loop];
    for (let n = 0; n < operands.length; n++) {
      this.writeOperand(next, operands[n]);
      next += 4;
      const strides = plan.strides[n];
      for (let loop = 0; loop < shape.length; loop++) slots[next++] = strides[loop];
    }
    if (tail === undefined) return next;
    slots.set(tail, next);
    return next + tail.length;
  }

  /** Runs the command in the block. `name` is for messages. */
  execute(name: string, plan: LoopPlan): void {
    const outcome = this.native.run();
    this.inUse = undefined;
    if (outcome !== undefined) throw failureOf(name, plan, outcome);
  }

  /** The command in the block, for a caller that will keep its buffers alive. */
  take(length: number): Float64Array {
    this.inUse = undefined;
    return this.slots.subarray(0, length);
  }

  private writeOperand(at: number, operand: Input): void {
    const { slots } = this;
    const { type } = operand;
    slots[at] = this.typeCodes[type.id];
    if (operand.storage === undefined) {
      slots[at + 1] = 0;
      slots[at + 2] = 0;
      this.typedSlots[type.id].set(indexOfSlot(at + 3, type), operand.value);
    } else {
      const memory = operand.storage.handle as HostMemory;
      slots[at + 1] = addressOf(this.addon, memory);
      slots[at + 2] = memory.byteLength;
      slots[at + 3] = operand.byteOffset;
    }
  }
}

export function failureOf(
  name: string,
  { shape, unsigned }: IndexPlan,
  { status, index, reason }: Outcome,
): TensorError {
  if (status === "badIndex") return indexError(name, index, shape[shape.length - 1], unsigned);
  if (status === "badCommand") return new TensorError("UNSUPPORTED", `${name}: the cpu kernels refused it: ${reason}`);
  return new TensorError("OUT_OF_MEMORY", `${name}: the cpu kernel could not allocate its working memory`);
}

function indexOfSlot(slot: number, type: ElementType): number {
  return slot * (SLOT_BITS / type.bits);
}
