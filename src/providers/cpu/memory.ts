/** The cpu's memory: ordinary ArrayBuffers, aligned for vectors, whose addresses the kernels are given. */

import { HostMemory, hostMemoryProvider } from "../../runtime/host-memory.js";
import type { Provider } from "../../runtime/provider.js";
import type { Addon } from "./addon.js";

const ALIGNMENT = 64;
/** From this size a block is worth a call to the system: for huge pages at first, and to give its pages back at last. */
const LARGE_BYTES = 2 ** 21;

const rangeOf = ({ buffer, byteOffset, byteLength }: HostMemory): DataView =>
  new DataView(buffer, byteOffset, byteLength);

/** The address of memory that is about to be used. A buffer that is still intact has not moved. */
export function addressOf(addon: Addon, memory: HostMemory): number {
  memory.checkIntact();
  memory.address ||= addon.addressOf(rangeOf(memory));
  return memory.address;
}

export function nativeMemory(addon: Addon): Provider<HostMemory> {
  return {
    ...hostMemoryProvider,
    allocate(byteLength) {
      const whole = new DataView(new ArrayBuffer(byteLength + ALIGNMENT));
      const start = addon.addressOf(whole);
      const memory = new HostMemory(whole.buffer, ALIGNMENT - (start % ALIGNMENT), byteLength);
      memory.address = start + memory.byteOffset;
      if (byteLength >= LARGE_BYTES) addon.adviseHugePages(whole);
      return memory;
    },
    free(memory) {
      // Queued work may still be using a fenced block, so that one is left to the collector.
      if (memory.byteLength >= LARGE_BYTES && memory.fence === undefined) addon.discardPages(rangeOf(memory));
    },
    pointer(memory) {
      memory.fence?.settle(true);
      return BigInt(addressOf(addon, memory));
    },
  };
}
