/** Stands in for a device's pool, so that a stray write or an element that was never written cannot go unseen. */

import { internal } from "./internals.js";

const [resolveDevice, Storage] = ["resolveDevice", "Storage"].map(internal);

/** Wider than any tile of vectors. AddressSanitizer has its own guards, which also catch reads, and these would hide. */
const GUARD_BYTES = process.env.AXTEN_SANITIZER === "address" ? 0 : 256;
/** Not one value repeated, so that no fill can pass for it. */
const GUARD = Uint8Array.from({ length: GUARD_BYTES }, (_, index) => 0x80 + (index % 101));

/** Moves a handle in from both ends of its block, or back out. A GPU's block has only an address. */
function inset(handle, bytes) {
  if ("byteOffset" in handle) {
    handle.byteOffset += bytes;
    handle.byteLength -= 2 * bytes;
  }
  if (handle.address) handle.address += bytes;
}

/** Gives the function that puts the pool back, and lists the guards that were written to. */
function install(name, poison) {
  const device = resolveDevice("guarded", name);
  const { memory, pool } = device;
  const blocks = new Map();
  const spoil = (handle, byteLength) =>
    byteLength > 0 && memory.write(handle, 0, new Uint8Array(byteLength).fill(poison));
  pool.acquire = (op, byteLength) => {
    const handle = memory.allocate(byteLength + 2 * GUARD_BYTES);
    for (const at of [0, GUARD_BYTES + byteLength]) memory.write(handle, at, GUARD);
    inset(handle, GUARD_BYTES);
    spoil(handle, byteLength);
    const storage = new Storage(device, handle, undefined);
    blocks.set(storage, { op, byteLength });
    return storage;
  };
  pool.recycle = (storage) => {
    if (!blocks.has(storage)) Object.getPrototypeOf(pool).recycle.call(pool, storage);
    else if (!storage.hostMemory?.isLent) spoil(storage.handle, blocks.get(storage).byteLength);
  };
  return () => {
    delete pool.acquire;
    delete pool.recycle;
    return [...blocks].flatMap(([{ handle }, { op, byteLength }]) => {
      inset(handle, -GUARD_BYTES);
      const broken = Object.entries({ before: 0, after: GUARD_BYTES + byteLength }).filter(([, at]) => {
        const found = Buffer.alloc(GUARD_BYTES);
        memory.read(handle, at, found);
        return !found.equals(GUARD);
      });
      memory.free(handle);
      return broken.map(([side]) => `${name}: something wrote ${side} the ${byteLength} bytes that ${op} allocated`);
    });
  };
}

/**
 * Runs `work`, whose tensors must not outlive it. Every block on the two devices, results and temporaries included, has
 * guard bytes at its very ends, and is poisoned when it is new and again when it is given back. The poisons differ, so
 * the devices cannot agree on an element that neither wrote.
 */
export function guarded(device, oracle, work) {
  const ends = [install(device, 0xff), install(oracle, 0x5a)];
  const end = () => ends.splice(0).flatMap((restore) => restore());
  try {
    const result = work();
    const faults = end();
    if (faults.length > 0) throw new Error(faults.join("\n"));
    return result;
  } finally {
    end();
  }
}
