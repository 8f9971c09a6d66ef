/** How the portable kernels reach their operands and step through a plan. */

import { ELEMENT_TYPES, type ElementType } from "../../core/dtype.js";
import { type Elements, elementsOf, type Value } from "../../core/elements.js";
import type { LoopPlan } from "../../plan/loop.js";
import type { HostMemory } from "../../runtime/host-memory.js";
import type { Input } from "../../runtime/provider.js";

const UNSIGNED = ELEMENT_TYPES.filter((type) => type.kind === "uint");

/** The unsigned type as wide as `type`, through which a copy keeps every bit, NaN payloads too. */
export function bitsOf(type: ElementType): ElementType {
  return UNSIGNED.find((unsigned) => unsigned.bits === type.bits) as ElementType;
}

/** An operand's elements, indexed from its first, read as `type`. */
export function open<V extends Value = Value>(operand: Input, type: ElementType = operand.type): Elements<V> {
  if (operand.storage === undefined) return { get: () => operand.value as V, set: () => {} };
  const memory = operand.storage.handle as HostMemory;
  memory.checkIntact();
  const { get, set } = elementsOf(type, memory.buffer, memory.byteOffset, memory.byteLength);
  const first = operand.byteOffset / (type.bits / 8);
  return { get: (index) => get(first + index) as V, set: (index, value) => set(first + index, value) };
}

/** Calls `visit` with each operand's offset, at every position of loops `from` to `to - 1` in row-major order. */
export function walk(
  plan: LoopPlan,
  from: number,
  to: number,
  visit: (offsets: readonly number[]) => void,
  start: readonly number[] = plan.strides.map(() => 0),
): void {
  const offsets = [...start];
  for (let step = 0; step < plan.shape[from]; step++) {
    if (from + 1 === to) visit(offsets);
    else walk(plan, from + 1, to, visit, offsets);
    for (let n = 0; n < offsets.length; n++) offsets[n] += plan.strides[n][from];
  }
}

/** `length` elements, `stride` apart. */
export function readRun<V extends Value>(elements: Elements<V>, offset: number, stride: number, length: number): V[] {
  const run: V[] = [];
  for (let step = 0; step < length; step++) run.push(elements.get(offset + step * stride));
  return run;
}

export function writeRun(elements: Elements, offset: number, stride: number, run: readonly Value[]): void {
  for (let step = 0; step < run.length; step++) elements.set(offset + step * stride, run[step]);
}
