/** Waiting for a device's queued work without blocking, and the queue of a device that has none. */

import type { Marker, Milestone, Queue } from "./provider.js";

/** Short work is looked for at every turn of the event loop, and longer work on a timer, which costs no processor. */
const EAGER_MILLISECONDS = 0.25;

/** It polls, because a CUDA context belongs to its thread, and no other may wait on its behalf. */
export async function reached(marker: Marker): Promise<void> {
  const eagerUntil = performance.now() + EAGER_MILLISECONDS;
  while (!marker.isReached()) {
    await new Promise((resume) => (performance.now() < eagerUntil ? setImmediate(resume) : setTimeout(resume, 1)));
  }
}

/** Resolves when the work that is in a queue now is done, and rejects if some of it failed. */
export async function drained(queue: Queue): Promise<void> {
  const milestone = queue.milestone();
  await reached(milestone);
  milestone.requireSound();
}

class Moment implements Milestone {
  private readonly time = performance.now();

  isReached(): boolean {
    return true;
  }

  requireSound(): void {}

  millisecondsTo(later: Marker): number {
    return (later as Moment).time - this.time;
  }
}

/** For a device whose work is done when each call returns. */
export const immediateQueue: Queue = {
  within: (issue) => issue(),
  mark: () => new Moment(),
  follow: () => {},
  milestone: () => new Moment(),
};
