/** One GPU's context and its facts. */

import { TensorError } from "../../core/errors.js";
import { CONSTANTS } from "./bindings.js";
import { bytesAt, received } from "./ffi.js";
import { type Driver, loadDriver } from "./libraries.js";

/** Page-locked host memory, which copies and kernels reach without the host's help. It is never lent to a caller. */
export interface Pinned {
  readonly address: number;
  readonly bytes: Uint8Array;
}

const OLDEST_ARCHITECTURE = 75;

export class Context {
  readonly driver: Driver;
  readonly handle: number;
  /** As in sm_90. */
  readonly architecture: number;
  readonly multiprocessors: number;
  /** The driver's stream-ordered pool. */
  readonly memoryPool: number;

  constructor(index: number) {
    const driver = loadDriver();
    if (index >= driver.deviceCount) {
      throw new TensorError("DEVICE", `cuda:${index}: there is no such GPU; the driver sees ${driver.deviceCount}`);
    }
    const { call } = driver;
    const device = received((slot) => call.cuDeviceGet(slot, index));
    const attribute = (which: number): number => received((slot) => call.cuDeviceGetAttribute(slot, which, device));
    if (attribute(CONSTANTS.CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) === 0) {
      const remedy = "on a virtual GPU, enable unified memory";
      throw new TensorError("DEVICE", `cuda:${index}: this GPU has no stream-ordered memory pools; ${remedy}`);
    }
    this.driver = driver;
    this.architecture =
      10 * attribute(CONSTANTS.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
      attribute(CONSTANTS.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    if (this.architecture < OLDEST_ARCHITECTURE) {
      const problem = `this GPU is sm_${this.architecture}, and the kernels need sm_${OLDEST_ARCHITECTURE} (Turing) or later`;
      throw new TensorError("DEVICE", `cuda:${index}: ${problem}; use "cpu"`);
    }
    this.multiprocessors = attribute(CONSTANTS.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    this.handle = received((slot) => call.cuDevicePrimaryCtxRetain(slot, device));
    this.enter();
    this.memoryPool = received((slot) => call.cuDeviceGetDefaultMemPool(slot, device));
    // Otherwise the pool gives its spare memory back at every synchronise.
    call.cuMemPoolSetAttribute(this.memoryPool, CONSTANTS.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, BigInt64Array.of(-1n));
  }

  /** Makes it current. This comes before each piece of work, as another GPU or library may have used the thread since. */
  enter(): Driver {
    const status = this.driver.attempt.cuCtxSetCurrent(this.handle);
    if (status !== 0) this.driver.check("cuCtxSetCurrent", status);
    return this.driver;
  }

  /** It lasts as long as the context. */
  pin(byteLength: number): Pinned {
    const flags = CONSTANTS.CU_MEMHOSTALLOC_PORTABLE | CONSTANTS.CU_MEMHOSTALLOC_DEVICEMAP;
    const address = received((slot) => this.enter().call.cuMemHostAlloc(slot, byteLength, flags));
    return { address, bytes: bytesAt(address, byteLength) };
  }
}
