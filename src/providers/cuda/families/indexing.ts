/** Gather and scatter. A bad index is noted in pinned memory for the next read to find, and its element is skipped. */

import { TYPES } from "../../../core/dtype.js";
import { reachOf, sliceLoops } from "../../../plan/loop.js";
import { INDEX_OPS, type IndexOp, type IndexPlan, type Operand } from "../../../runtime/provider.js";
import type { Launcher } from "../launcher.js";
import type { Template } from "../text/kernel.js";
import { asBits, blocksFor, forOperands, retyped } from "./operands.js";

const STEPS = { gather: 0, claim: 1, scatter: 2 };

/**
 * Operands `out, source, indices, claims`. The values are the step, the address of the lane's fault, and the op's number.
 * So that a scatter's last write wins, each element first claims its place with its position.
 */
export const INDEX: Template = {
  name: "index",
  text: () => `
KERNEL {
  FOR_EACH_THREAD(task, args.outer.count) {
    const Offsets at = locate(args.outer, I(task));
    const int64 index = *POINTER(2, at.of[2]);
    if (index < 0 || index >= SIZE(0)) {
      volatile int64* fault = reinterpret_cast<int64*>(args.value[1]);
      if (fault[0] == 0) {
        fault[1] = index;
        fault[2] = SIZE(0);
        __threadfence_system();
        fault[0] = args.value[2];
      }
      if (args.value[0] == ${STEPS.gather}) *POINTER(0, at.of[0]) = 0;
      continue;
    }
    const I place = at.of[0] + I(index) * STRIDE(0, 0);
    if (args.value[0] == ${STEPS.claim}) atomicMax(POINTER(3, place), uint64(task));
    else if (args.value[0] == ${STEPS.gather} || *POINTER(3, place) == uint64(task)) *POINTER(0, place) = *POINTER(1, at.of[1] + I(index) * STRIDE(1, 0));
  }
}`,
};

export function index(
  launcher: Launcher,
  op: IndexOp,
  plan: IndexPlan,
  [out, source, indices]: readonly Operand[],
): void {
  const loops = forOperands(plan, [0, 1, 2, undefined]);
  const outer = sliceLoops(loops, 0, -1);
  const { context, lanes } = launcher.gpu;
  const run = (step: keyof typeof STEPS, claims: Operand): void =>
    launcher.launch(INDEX, {
      operands: [asBits(out), asBits(source), indices, claims],
      written: 0b1001,
      outer,
      inner: sliceLoops(loops, -1),
      blocks: blocksFor(outer.shape),
      values: [STEPS[step], lanes.current.faultAddress, (INDEX_OPS.indexOf(op) + 1) * (plan.unsigned ? -1 : 1)],
    });
  if (op !== "scatter") {
    run("gather", retyped(out, TYPES.uint64));
    return;
  }
  const places = reachOf(plan, 0)[1] + 1;
  launcher.withScratch(TYPES.uint64, places, (claims) => {
    context.enter().call.cuMemsetD8Async(launcher.addressOf(claims, true), 0, 8 * places, lanes.current.stream);
    run("claim", claims);
    run("scatter", claims);
  });
}
