/** Streams: queues of work on a device, which run while JavaScript goes on. */

import { callSynchronous } from "../core/arguments.js";
import { show, TensorError } from "../core/errors.js";
import type { Device } from "./device.js";
import type { Marker, Queue } from "./provider.js";
import { drained, immediateQueue } from "./queue.js";
import { resolveDevice } from "./registry.js";

/**
 * A queue and the device that it is on.
 * @internal
 */
export interface Lane {
  readonly device: Device;
  readonly queue: Queue;
}

const lanes = new WeakMap<object, Lane>();
const points = new WeakMap<object, { readonly device: Device; readonly marker: Marker }>();

function lookUp<T>(op: string, table: WeakMap<object, T>, kind: string, value: object): T {
  const found = table.get(value);
  if (found !== undefined) return found;
  throw new TensorError("DTYPE", `${op}: expected a ${kind}, not ${show(value)}`);
}

/** @internal */
export function laneOf(op: string, stream: Stream): Lane {
  return lookUp(op, lanes, "Stream", stream);
}

/** A point in a stream's work. `stream.record()` makes one. */
export class StreamEvent {
  /** The milliseconds from this event to a later one on the same device. It blocks until both have been reached. */
  elapsedMs(later: StreamEvent): number {
    const [start, end] = [this, later].map((event) => lookUp("elapsedMs", points, "recorded StreamEvent", event));
    if (start.device === end.device) return start.marker.millisecondsTo(end.marker);
    throw new TensorError("DEVICE", `elapsedMs: the events are on ${start.device.name} and ${end.device.name}`);
  }
}

const kindOf = (device: Device): string => device.name.split(":")[0];

/**
 * A queue of work on one device. Using a tensor from another stream, or disposing it while work is queued, is safe. On
 * `js` and registered devices the work is done at once.
 */
export class Stream {
  /** The device's canonical name. */
  readonly device: string;

  /** The device is `cpu` by default. */
  constructor(device?: string) {
    const target = resolveDevice("Stream", device);
    this.device = target.name;
    lanes.set(this, { device: target, queue: target.memory.queueing?.createQueue() ?? immediateQueue });
  }

  /** Calls the synchronous `fn` now, queues the ops that it issues on this device, and resolves to its result when they are done. */
  async run<T>(fn: () => T): Promise<T> {
    const { queue } = laneOf("stream.run", this);
    let result: T;
    try {
      result = queue.within(() => callSynchronous("stream.run", fn));
    } catch (error) {
      // The work that it had queued must not report a failure to the next caller.
      await drained(queue).catch(() => {});
      throw error;
    }
    await drained(queue);
    return result;
  }

  /** An event after the work that has been queued so far. */
  record(): StreamEvent {
    const { device, queue } = laneOf("stream.record", this);
    const event = new StreamEvent();
    points.set(event, { device, marker: queue.mark() });
    return event;
  }

  /** Makes the work that is queued from now on wait for an event. One from another kind of device is waited for here. */
  wait(event: StreamEvent): void {
    const { device, queue } = laneOf("stream.wait", this);
    const point = lookUp("stream.wait", points, "recorded StreamEvent", event);
    if (kindOf(point.device) === kindOf(device)) queue.follow(point.marker);
    else point.marker.millisecondsTo(point.marker);
  }

  /** Resolves when the work that has been queued so far is done, and rejects if some of it failed. */
  async synchronize(): Promise<void> {
    await drained(laneOf("stream.synchronize", this).queue);
  }
}
