/** Whether two views touch the same memory, also when they reach it through different storage. */

import type { View } from "./view.js";

/** The bytes from the start of `a` to that of `b`: undefined if their memory is separate, NaN if that is unknown. */
export function distance(a: View, b: View): number | undefined {
  if (a.storage === b.storage) return b.byteOffset - a.byteOffset;
  const first = a.storage.hostMemory;
  const second = b.storage.hostMemory;
  if (!first?.isLent || !second?.isLent) return undefined;
  if (first.buffer === second.buffer) return second.byteOffset + b.byteOffset - first.byteOffset - a.byteOffset;
  // Two SharedArrayBuffer objects can stand for one block.
  return first.isShared && second.isShared ? NaN : undefined;
}

/** False only if the two views certainly have no byte in common. */
export function mayOverlap(a: View, b: View): boolean {
  const gap = distance(a, b);
  return gap !== undefined && !(gap >= a.byteExtent || -gap >= b.byteExtent);
}
