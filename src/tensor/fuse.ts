/** fuse: a function of elementwise ops as one pass over memory. */

import { callSynchronous } from "../core/arguments.js";
import { show, TensorError } from "../core/errors.js";
import { materialise } from "../ops/fuse.js";
import { requireFromCall } from "../ops/pending.js";
import { tidy } from "../ops/view.js";
import { fusion } from "../runtime/device.js";
import { scope } from "../runtime/scope.js";
import type { Storage } from "../runtime/storage.js";
import { viewOf } from "./handle.js";
import { Tensor } from "./tensor.js";

const OP = "fuse";

function trace(held: Storage[], run: () => unknown): unknown {
  fusion.held = held;
  try {
    return callSynchronous(OP, run);
  } finally {
    fusion.held = undefined;
  }
}

function runFused(run: () => unknown): Tensor | Tensor[] {
  const held: Storage[] = [];
  try {
    const result = trace(held, run);
    const views = (Array.isArray(result) ? result : [result]).map((tensor) => viewOf("fuse: a result", tensor));
    for (const view of views) requireFromCall(view, held);
    const outputs = tidy(() => materialise(views)).map((view) => new Tensor(view));
    return Array.isArray(result) ? outputs : outputs[0];
  } finally {
    for (const storage of held) storage.release();
  }
}

/**
 * Makes a function of elementwise ops, casts and views run as one pass over memory, with no temporaries and the same
 * results. `fn` returns a tensor or an array of them. It runs on every call, so it may use tensors and numbers from
 * outside. Any other op inside it throws `UNSUPPORTED`, as does writing to a tensor or reading a computed one.
 */
export function fuse<Args extends unknown[], Result extends Tensor | readonly Tensor[] | []>(
  fn: (...args: Args) => Result,
): (...args: Args) => Result {
  if (typeof fn !== "function") throw new TensorError("DTYPE", `${OP}: expected a function, not ${show(fn)}`);
  // Inside another fused function, it becomes part of that one.
  return (...args) => (fusion.held === undefined ? (scope(() => runFused(() => fn(...args))) as Result) : fn(...args));
}
