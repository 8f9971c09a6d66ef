/**
 * Reads and moves that do not block. Each first queues a copy on the source's own device, which fixes the values and
 * frees the caller to change or dispose the source.
 */

import { type ElementType, TYPES, type TypedArray } from "../core/dtype.js";
import { makeArray, TensorError } from "../core/errors.js";
import { rowMajorStrides } from "../core/shape.js";
import type { Device } from "../runtime/device.js";
import { HostMemory, MAX_SPAN } from "../runtime/host-memory.js";
import type { Queue } from "../runtime/provider.js";
import { drained, immediateQueue } from "../runtime/queue.js";
import { resolveDevice } from "../runtime/registry.js";
import { Storage } from "../runtime/storage.js";
import type { Lane } from "../runtime/stream.js";
import { moveBytes } from "./bytes.js";
import { copyInto } from "./copy.js";
import { readValues } from "./read.js";
import { allocate, allocateLike, holding, View } from "./view.js";

/** Copying this much of host memory at once is quicker than asking another thread to. */
const SMALL_BYTES = 2 ** 20;

function queueOn(device: Device, lane?: Lane): Queue {
  return lane?.device === device ? lane.queue : (device.memory.queueing?.usualQueue() ?? immediateQueue);
}

/** Whether it can be copied now without keeping the event loop waiting. */
function isAtHand(x: View): boolean {
  if (x.device.memory.queueing === undefined) return true;
  return x.device.isHost && x.storage.hostMemory?.fence === undefined && x.byteLength <= SMALL_BYTES;
}

/** Copies between contiguous views, of which at least one is on the host and the other's device is `queue`'s. */
async function moveBytesLater(to: View, from: View, queue: Queue = queueOn(to.device)): Promise<void> {
  const [source, target] = [from.storage.hostMemory, to.storage.hostMemory];
  const { queueing } = (target ? from : to).device.memory;
  if (!queueing?.writeLater || !queueing.readLater || (!source && !target)) {
    queue.within(() => moveBytes(to, from));
    return;
  }
  for (let done = 0; done < from.byteLength; done += MAX_SPAN) {
    const length = Math.min(MAX_SPAN, from.byteLength - done);
    const [toOffset, fromOffset] = [to.byteOffset + done, from.byteOffset + done];
    if (source) await queueing.writeLater(queue, to.storage.handle, toOffset, source.bytes(fromOffset, length, false));
    else if (target) await queueing.readLater(queue, from.storage.handle, fromOffset, target.bytes(toOffset, length));
  }
}

/** A cpu view of an array that no caller has yet. */
function viewOfArray(op: string, values: TypedArray, type: ElementType, { shape }: View): View {
  const storage = new Storage(resolveDevice(op), new HostMemory(values.buffer, 0, values.byteLength), undefined);
  return new View(storage, 0, type, shape, rowMajorStrides(shape));
}

export async function readValuesLater(op: string, x: View): Promise<TypedArray> {
  if (isAtHand(x)) return readValues(op, x);
  const type = TYPES[x.type.readAs];
  const values = makeArray(op, x, () => new type.Stored(x.numel));
  const result = viewOfArray(op, values, type, x);
  const queue = queueOn(x.device);
  if (x.device.isHost) {
    queue.within(() => copyInto(op, result, x));
  } else {
    await holding(allocateLike(op, x, type), (copy) => {
      queue.within(() => copyInto(op, copy, x));
      return moveBytesLater(result, copy, queue);
    });
  }
  await drained(queue);
  return values;
}

async function fillFrom(op: string, out: View, x: View, lane: Lane | undefined): Promise<void> {
  const [outgoing, incoming] = [queueOn(x.device, lane), queueOn(out.device, lane)];
  await holding(allocateLike(op, x), async (copy) => {
    if (isAtHand(x) && lane?.device !== x.device) {
      copyInto(op, copy, x);
    } else {
      outgoing.within(() => copyInto(op, copy, x));
      await drained(outgoing);
    }
    await moveBytesLater(out, copy, out.device.isHost && !x.device.isHost ? outgoing : incoming);
  });
  if (!out.device.isHost || lane?.device === out.device) await drained(incoming);
}

/** `x` on `device`. The result is retained, and the caller releases it. */
export async function moveLater(op: string, x: View, device: Device, lane: Lane | undefined): Promise<View> {
  if (lane !== undefined && lane.device !== x.device && lane.device !== device) {
    const ends = `the transfer is from ${x.device.name} to ${device.name}`;
    throw new TensorError("DEVICE", `${op}: the stream is on ${lane.device.name}, but ${ends}`);
  }
  const stays = device === x.device;
  return holding(stays ? x : allocate(op, device, x.type, x.shape), async (out) => {
    if (!stays) await fillFrom(op, out, x, lane);
    else if (lane !== undefined) await drained(lane.queue);
    out.storage.retain();
    return out;
  });
}
