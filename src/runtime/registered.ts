/** A caller's provider, behind the checks that keep its faults from becoming ours. */

import { messageOf, TensorError } from "../core/errors.js";
import { inPieces, RELAY_BYTES } from "./host-memory.js";
import type { MemoryProvider, Provider } from "./provider.js";

/**
 * Only the public contract is taken, and what it throws becomes a `TensorError`. It never sees a tensor's own buffer: if
 * it sent that to another thread, the cpu's kernels would be left with the address of memory that has gone.
 */
export function openRegistered<Handle>(device: string, open: () => MemoryProvider<Handle>): Provider<Handle> {
  const guarded = <T>(code: "DEVICE" | "DRIVER", step: string, call: () => T): T => {
    try {
      return call();
    } catch (cause) {
      throw new TensorError(code, `${device}: ${step} failed: ${messageOf(cause)}`, { cause });
    }
  };
  const provider = guarded("DEVICE", "opening the device", open);
  const missing = (["allocate", "free", "write", "read"] as const).filter(
    (method) => typeof provider?.[method] !== "function",
  );
  if (missing.length > 0) throw new TensorError("DEVICE", `${device}: its provider lacks ${missing.join(", ")}`);
  const relayed = (step: string, total: number, copy: (done: number, length: number) => void): void =>
    guarded("DRIVER", step, () => inPieces(total, RELAY_BYTES, copy));
  return {
    allocate: (byteLength) => provider.allocate(byteLength),
    free: (handle) => guarded("DRIVER", "free", () => provider.free(handle)),
    write: (handle, byteOffset, bytes) =>
      relayed("write", bytes.length, (done, length) =>
        provider.write(handle, byteOffset + done, bytes.slice(done, done + length)),
      ),
    read: (handle, byteOffset, into) =>
      relayed("read", into.length, (done, length) => {
        const piece = new Uint8Array(length);
        provider.read(handle, byteOffset + done, piece);
        into.set(piece, done);
      }),
  };
}
