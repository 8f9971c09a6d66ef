/** Storage: one block of a device's memory, shared by the tensors that view it. */

import type { Device } from "./device.js";
import type { HostMemory } from "./host-memory.js";

/** The pool's record of a block, which outlives a forgotten `Storage`. */
export interface Lease {
  /** Undefined for host memory, which must stay collectable. */
  readonly handle: unknown;
  readonly sizeClass: number;
  readonly capacity: number;
  /** The bytes that its present user asked for. */
  byteLength: number;
  state: "active" | "cached" | "ended";
}

export class Storage {
  /** The tensors on it that have not been disposed. An op's result has none until a tensor takes it. */
  holders = 0;

  constructor(
    readonly device: Device,
    readonly handle: unknown,
    /** Undefined for memory that the caller owns. */
    readonly lease: Lease | undefined,
  ) {}

  /** The memory, if JavaScript can touch it. */
  get hostMemory(): HostMemory | undefined {
    return this.device.isHost ? (this.handle as HostMemory) : undefined;
  }

  retain(): void {
    this.holders++;
  }

  release(): void {
    if (--this.holders === 0) this.device.pool.recycle(this);
  }
}
