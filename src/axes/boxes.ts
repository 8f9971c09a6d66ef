/**
 * Integer arithmetic on whole boxes of indices at once. A program of sums, divisions and range checks runs on a nest of
 * loops, and cuts the nest only where a result would stop being linear in the loop indices. So its cost follows the
 * number of edges in a mapping and not the number of elements.
 */

import { withEntry } from "../core/shape.js";

/** `at + Σ steps[i] × index[i]` over the loops of a box. Nothing in it is negative. */
export interface Linear {
  readonly at: number;
  readonly steps: readonly number[];
}

/** A nest of loops, and the value of each register on it. A register with no value holds 0. */
export interface Box {
  readonly sizes: readonly number[];
  readonly values: readonly (Linear | undefined)[];
}

/** One instruction. `divide` leaves the remainder in `from`, and `check` wants `from` below `limit`. */
export type Step =
  | { readonly kind: "add"; readonly from: number; readonly times: number; readonly into: number }
  | { readonly kind: "divide"; readonly from: number; readonly by: number; readonly into: number }
  | { readonly kind: "check"; readonly from: number; readonly limit: number };

/** Part of the box that a program was given. One that is not `inside` failed a check, and stopped there. */
export interface Outcome extends Box {
  readonly inside: boolean;
}

export function valueIn({ sizes, values }: Box, register: number): Linear {
  return values[register] ?? { at: 0, steps: sizes.map(() => 0) };
}

function mapped({ at, steps }: Linear, change: (entry: number) => number): Linear {
  return { at: change(at), steps: steps.map(change) };
}

function greatest(sizes: Box["sizes"], { at, steps }: Linear): number {
  return steps.reduce((sum, step, loop) => sum + step * (sizes[loop] - 1), at);
}

/** The indices of one loop before `index`, and those from it on. */
export function cutAt({ sizes, values }: Box, loop: number, index: number): [Box, Box] {
  const moved = values.map((value) => value && { at: value.at + index * value.steps[loop], steps: value.steps });
  return [
    { sizes: withEntry(sizes, loop, index), values },
    { sizes: withEntry(sizes, loop, sizes[loop] - index), values: moved },
  ];
}

/** One loop as two, of which the inner has `inner` indices and comes last. */
function nested({ sizes, values }: Box, loop: number, inner: number): Box {
  const split = ({ at, steps }: Linear): Linear => ({
    at,
    steps: [...withEntry(steps, loop, steps[loop] * inner), steps[loop]],
  });
  return { sizes: [...withEntry(sizes, loop, sizes[loop] / inner), inner], values: values.map((v) => v && split(v)) };
}

/** Cuts a box on which `value` starts below `limit` and reaches it, along the loop with the longest step. */
function cutAtLimit(box: Box, value: Linear, limit: number): Box[] {
  const moving = value.steps.map((step, loop) => (box.sizes[loop] > 1 ? step : 0));
  const step = Math.max(...moving);
  const loop = moving.indexOf(step);
  const allBelow = Math.ceil((limit - greatest(withEntry(box.sizes, loop, 1), value)) / step);
  const someBelow = Math.ceil((limit - value.at) / step);
  return cutAt(box, loop, allBelow > 0 ? allBelow : someBelow < box.sizes[loop] ? someBelow : 1);
}

function gcd(a: number, b: number): number {
  return b === 0 ? a : gcd(b, a % b);
}

/** Parts of a box on which `remainder` would carry. A loop that outlasts its period repeats, and costs no cut. */
function cutAtCarry(box: Box, remainder: Linear, by: number): Box[] {
  for (const [loop, size] of box.sizes.entries()) {
    const period = by / gcd(by, remainder.steps[loop]);
    if (period === 1 || size <= period) continue;
    return size % period === 0 ? [nested(box, loop, period)] : cutAt(box, loop, size - (size % period));
  }
  return cutAtLimit(box, remainder, by);
}

/** Does a step in place and says whether the box is still inside, or gives the parts that it must be cut into first. */
function attempt(step: Step, sizes: Box["sizes"], values: (Linear | undefined)[]): boolean | Box[] {
  const box = { sizes, values };
  const value = valueIn(box, step.from);
  if (step.kind === "check") {
    if (value.at >= step.limit) return false;
    return greatest(sizes, value) < step.limit || cutAtLimit(box, value, step.limit);
  }
  if (step.kind === "add") {
    const { at, steps } = valueIn(box, step.into);
    const { times } = step;
    values[step.into] = { at: at + value.at * times, steps: steps.map((own, loop) => own + value.steps[loop] * times) };
    return true;
  }
  const { by } = step;
  const remainder = mapped(value, (entry) => entry % by);
  if (greatest(sizes, remainder) >= by) return cutAtCarry(box, remainder, by);
  values[step.from] = remainder;
  values[step.into] = mapped(value, (entry) => (entry - (entry % by)) / by);
  return true;
}

/** Runs a program on a box. The outcomes partition the box, and are made only as they are asked for. */
export function* evaluate(program: readonly Step[], start: Box): Generator<Outcome, void> {
  const waiting: [Box, number][] = [[start, 0]];
  for (let next = waiting.pop(); next !== undefined; next = waiting.pop()) {
    const { sizes } = next[0];
    const values = [...next[0].values];
    let counter = next[1];
    let state: boolean | Box[] = true;
    while (state === true && counter < program.length) state = attempt(program[counter++], sizes, values);
    if (typeof state === "boolean") yield { sizes, values, inside: state };
    else for (const part of state.reverse()) waiting.push([part, counter - 1]);
  }
}
