/** Sampling an image at coordinates that are themselves a tensor. */

import { checkShape } from "../../core/arguments.js";
import { numelOf, rowMajorStrides } from "../../core/shape.js";
import { scope } from "../../runtime/scope.js";
import { zeros } from "../../tensor/create.js";
import { stack, where } from "../../tensor/functions.js";
import type { Tensor } from "../../tensor/tensor.js";
import { choice, flag } from "../attributes.js";
import { define } from "../define.js";
import { along, atLeastRank, fail, iota, OP, ofKind, range, readInts, shaped, wide, widely } from "../support.js";

type Mode = "linear" | "nearest" | "cubic";

const padding_mode = choice("zeros", "border", "reflection");
const align_corners = flag(false);

interface Border {
  readonly padding_mode: ReturnType<typeof padding_mode.read>;
  readonly align_corners: boolean;
}

/** For every point, an offset into the flat image and the weight of the value there. */
type Tap = readonly [offsets: Tensor, weights: Tensor];

/** The cubic convolution kernel with a = -0.75, for distances up to 1 and from 1 to 2. */
const near = (d: Tensor): Tensor => d.mul(1.25).sub(2.25).mul(d).mul(d).add(1);
const far = (d: Tensor): Tensor => d.sub(5).mul(d).add(8).mul(d).sub(4).mul(-0.75);

/** Brings coordinates back into an axis of `size`, unless the outside is zeros. */
function confine(at: Tensor, size: number, border: Border): Tensor {
  if (border.padding_mode === "zeros") return at;
  const [low, width] = border.align_corners ? [0, size - 1] : [-0.5, size];
  const reflects = border.padding_mode === "reflection" && width > 0;
  return (
    reflects
      ? at
          .sub(low)
          .remainder(2 * width)
          .sub(width)
          .abs()
          .rsub(width + low)
      : at
  ).clamp(0, size - 1);
}

/** The taps along one axis, for coordinates from -1 to 1. */
function tapsOf(unit: Tensor, size: number, stride: number, mode: Mode, border: Border): Tap[] {
  const given = border.align_corners
    ? unit
        .add(1)
        .div(2)
        .mul(size - 1)
    : unit.add(1).mul(size).sub(1).div(2);
  const at = mode === "cubic" ? given : confine(given, size, border);
  const base = mode === "nearest" ? at.round() : at.floor();
  const t = at.sub(base);
  const weights = {
    nearest: () => [t.mul(0).add(1)],
    linear: () => [t.rsub(1), t],
    cubic: () => [far(t.add(1)), near(t), near(t.rsub(1)), far(t.rsub(2))],
  }[mode]();
  return weights.map((weight, n) => {
    const source = confine(base.add(mode === "cubic" ? n - 1 : n), size, border);
    const inside = source.ge(0).and(source.lt(size));
    return [where(inside, source, 0).cast("int64").mul(stride), where(inside, weight, 0)];
  });
}

function gridSample(x: Tensor, grid: Tensor, mode: Mode, border: Border): Tensor {
  const [batch, channels, ...sizes] = atLeastRank("X", ofKind("numeric", x), 3);
  const places = shaped("the grid", grid, [batch, ...sizes.map(() => "size"), sizes.length]).shape.slice(1, -1);
  const dtype = wide(x).dtype === "float32" && grid.dtype !== "float64" ? "float32" : "float64";
  const points = ofKind("float", grid)
    .cast(dtype)
    .reshape([batch, 1, numelOf(places), sizes.length]);
  const image = x.cast(dtype).reshape([batch, channels, numelOf(sizes)]);
  const strides = rowMajorStrides(sizes);
  const axes = sizes.map((size, axis) => tapsOf(points.select(3, -1 - axis), size, strides[axis], mode, border));
  const sum: Tensor = zeros([batch, channels, numelOf(places)], { dtype, device: x.device });
  const addTaps = ([offsets, weights]: Tap, axis: number): void => {
    if (axis === axes.length) {
      // A tap with no weight must add nothing, even where the image is not finite.
      sum.add(where(weights.eq(0), 0, image.gather(2, offsets.expand(sum.shape)).mul(weights)), { out: sum });
    } else
      for (const [step, share] of axes[axis]) scope(() => addTaps([offsets.add(step), weights.mul(share)], axis + 1));
  };
  for (const tap of axes[0]) scope(() => addTaps(tap, 1));
  return sum.reshape([batch, channels, ...places]).cast(x.dtype);
}

const OLD_MODES = { bilinear: "linear", nearest: "nearest", bicubic: "cubic" } as const;

define(
  "GridSample",
  16,
  "X grid",
  { align_corners, mode: choice("bilinear", "nearest", "bicubic"), padding_mode },
  (inputs, given) => gridSample(...inputs, OLD_MODES[given.mode], given),
);
define(
  "GridSample",
  20,
  "X grid",
  { align_corners, mode: choice("linear", "nearest", "cubic"), padding_mode },
  (inputs, given) => gridSample(...inputs, given.mode, given),
);

define("AffineGrid", 20, "theta size", { align_corners }, ([theta, size], { align_corners: aligned }) => {
  const [batch, , ...sizes] = checkShape(OP, readInts("size", size));
  const rank = sizes.length;
  if (rank !== 2 && rank !== 3) fail("SHAPE", `size needs 4 or 5 entries, not ${size.numel}`);
  return widely(shaped("theta", theta, [batch, rank, rank + 1]), (matrices) => {
    const coordinates = range(0, rank)
      .reverse()
      .map((axis) => {
        const steps = iota(theta, sizes[axis]).cast("float64").mul(2);
        const unit = aligned ? steps.div(Math.max(1, sizes[axis] - 1)) : steps.add(1).div(sizes[axis]);
        return along(unit.sub(1).cast(matrices.dtype), axis, rank).expand(sizes);
      });
    const points = stack(coordinates, -1)
      .reshape([numelOf(sizes), rank])
      .pad(
        [
          [0, 0],
          [0, 1],
        ],
        { value: 1 },
      );
    return points.matmul(matrices.transpose(1, 2)).reshape([batch, ...sizes, rank]);
  });
});
