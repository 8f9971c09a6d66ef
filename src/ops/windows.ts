/** Sliding windows as views, for convolution and pooling. */

import { show, TensorError } from "../core/errors.js";
import { pad } from "./rearrange.js";
import type { View } from "./view.js";

/** How a window slides along one axis. */
export interface Slide {
  readonly size: number;
  readonly stride: number;
  readonly dilation: number;
  /** The padding on each side. */
  readonly before: number;
  readonly after: number;
}

/** The distance from a window's first element to just past its last. */
export function spanOf({ size, dilation }: Pick<Slide, "size" | "dilation">): number {
  return (size - 1) * dilation + 1;
}

/** How many windows fit along an axis of `length`, before its padding. */
export function placesOf(length: number, slide: Slide): number {
  return Math.floor((slide.before + length + slide.after - spanOf(slide)) / slide.stride) + 1;
}

/** `x` with the padding of `slides` on its last axes. */
function padded(x: View, slides: readonly Slide[], value: unknown): View {
  if (slides.every(({ before, after }) => before + after === 0)) return x;
  const leading = x.shape.slice(0, -slides.length).map(() => [0, 0]);
  return pad(x, [...leading, ...slides.map(({ before, after }) => [before, after])], value);
}

/** How many windows fit along each of the last axes of `x`. Refuses none. */
export function requirePlaces(op: string, x: View, slides: readonly Slide[]): number[] {
  const places = x.shape.slice(-slides.length).map((length, n) => placesOf(length, slides[n]));
  if (places.every((count) => count > 0)) return places;
  throw new TensorError("SHAPE", `${op}: a window of ${show(slides.map(spanOf))} does not fit in ${x} and its padding`);
}

/** The windows over the last axes of `source`, padded with `filler`, as `[..., taps..., places...]`. They may overlap. */
export function windows(op: string, source: View, slides: readonly Slide[], filler: unknown): View {
  const first = source.shape.length - slides.length;
  const places = requirePlaces(op, source, slides);
  const x = padded(source, slides, filler);
  const steps = (by: "dilation" | "stride"): number[] => slides.map((slide, n) => slide[by] * x.strides[first + n]);
  return x.arranged(
    op,
    [...x.shape.slice(0, first), ...slides.map(({ size }) => size), ...places],
    [...x.strides.slice(0, first), ...steps("dilation"), ...steps("stride")],
  );
}
