/** Functions to fuse, and their inputs. */

import { fuse, where } from "axten";
import { FLOATS, NUMERIC } from "../support/dtypes.js";

const pair = (make, dtype) => [make.plain(dtype, [1031]), make.plain(dtype, [1031])];

export const FUSIBLE = [
  { name: "a chain", dtypes: FLOATS, inputs: pair, fn: (a, b) => [a.mul(b).add(b).relu().mul(a).mul(0.1)] },
  {
    name: "steps that each round or wrap",
    dtypes: NUMERIC,
    inputs: (make, dtype) => [make.special(dtype).unsqueeze(1), make.special(dtype)],
    fn: (a, b) => [where(a.lt(b).not(), a.mul(b).floorDiv(3), b.rsub(100)).clamp(1)],
  },
  {
    name: "casts and several outputs",
    dtypes: ["float32", "int16"],
    inputs: pair,
    fn: (a, b) => {
      const sum = a.add(b).mul(90);
      return [sum, sum.cast("uint8").cast("float64").sqrt(), sum.cast("float8_e5m2"), sum.gt(a), sum, a];
    },
  },
  {
    name: "every layout",
    dtypes: ["float32", "bfloat16"],
    inputs: (make, dtype) => make.layouts(dtype, [3, 37, 41]),
    fn: (...layouts) => [layouts.reduce((total, x) => total.sub(x))],
  },
  {
    name: "views inside, and outputs of several shapes",
    dtypes: ["float32"],
    inputs: (make, dtype) => [
      make.plain(dtype, [6, 6]),
      make.plain(dtype, [6]),
      make.plain(dtype, []),
      make.plain(dtype, [0]),
    ],
    fn: (a, row, single, none) => {
      const shifted = a.add(row.neg());
      return [
        shifted.mul(shifted.transpose(0, 1)),
        shifted.slice(1, 1, 6, 2).select(0, 4).unsqueeze(1).add(a.transpose(0, 1).slice(0, 3)),
        shifted.reshape([2, 3, 6]).transpose(0, 2).contiguous().add(single.abs()),
        single.abs(),
        none.neg(),
      ];
    },
  },
  {
    name: "sizes that are threaded",
    dtypes: ["float32"],
    inputs: (make, dtype) => [make.plain(dtype, [301, 257]), make.plain(dtype, [257])],
    fn: (a, b) => [a.mul(b).add(1).abs().sqrt()],
  },
];

export const fusionCases = FUSIBLE.map(({ name, dtypes, inputs, fn }) => ({
  name: `fuse: ${name}`,
  dtypes,
  run: (make, dtype) => fuse(fn)(...inputs(make, dtype)),
}));
