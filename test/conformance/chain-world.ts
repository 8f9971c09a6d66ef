/** The tensors of a random chain on one device, and the choices that its steps make among them. */

import { storageBytes, TensorDesc } from "axten";
import { Dice } from "../support/dice.js";
import { ALL, ARITHMETIC, FLOATS } from "../support/dtypes.js";
import { Inputs } from "./inputs.js";

/** Lengths on both sides of the vectors and tiles. */
const SIZES = [1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 64, 67, 129, 257, 1025];
/** The oracle is slow, so few tensors are large enough to be shared among threads. */
const BUDGETS = [...Array(60).fill(300), ...Array(19).fill(3000), 70_000];
const MOST_ELEMENTS = 150_000;

export const numelOf = (shape) => shape.reduce((a, b) => a * b, 1);
export const isWritable = (x) => !x.strides.includes(0);
export const isPacked = (x) => storageBytes(x.dtype, 8) < 8;

/** Two worlds that are given the same seeds make the same choices, for those depend only on dtypes and layouts. */
export class World {
  tensors = [];

  /** `isOracle` makes it copy the inputs of a write, so that it owes nothing to the library's handling of overlap. */
  constructor(
    readonly device,
    readonly isOracle,
    readonly dtypes = ALL,
  ) {}

  begin(seed) {
    this.dice = new Dice(seed);
    this.make = new Inputs(this.device, 1 + this.dice.below(2 ** 30));
    /** The tensors that the step has taken. */
    this.taken = [];
  }

  keep(x) {
    if (!this.tensors.includes(x) && x.numel <= MOST_ELEMENTS) this.tensors.push(x);
  }

  dtype(among = ALL) {
    return this.dice.pick(among.filter((dtype) => this.dtypes.includes(dtype)));
  }

  shape(leastRank) {
    const { dice } = this;
    let room = dice.pick(BUDGETS);
    const sizes = Array.from({ length: Math.max(leastRank, dice.pick([0, 1, 1, 2, 2, 2, 3, 3, 4, 5])) }, () => {
      const size = dice.chance(0.02) ? 0 : dice.pick(SIZES.filter((size) => size <= room));
      room /= size || 1;
      return size;
    });
    return dice.shuffled(sizes);
  }

  /** New values, in any order of axes, and now and then with gaps or an offset. */
  fresh(dtype, shape) {
    const { dice, make } = this;
    const filled = (sizes) => {
      if (!ARITHMETIC.includes(dtype) || dice.chance(0.1)) return make.bits(dtype, sizes);
      return FLOATS.includes(dtype) && dice.chance(0.1) ? make.spiked(dtype, sizes, 0.02) : make.plain(dtype, sizes);
    };
    if (storageBytes(dtype, 8) < 8 || shape.length === 0 || dice.chance(0.4)) return filled(shape);
    const order = dice.shuffled([...shape.keys()]);
    const [axis, start, step] = [dice.below(shape.length), dice.below(3), 1 + dice.below(2)];
    const grown = shape.with(axis, shape[axis] && start + (shape[axis] - 1) * step + 1);
    const whole = filled(order.map((from) => grown[from])).permute(order.map((_, to) => order.indexOf(to)));
    this.keep(whole);
    return whole.slice(axis, start, undefined, step);
  }

  #taking(x) {
    this.keep(x);
    this.taken.push(x);
    return x;
  }

  /** Mostly the latest tensor that will do, so that steps build on each other. */
  take(dtypes = ALL, { rank = 0, where = (_) => true } = {}) {
    const fit = this.tensors.filter((x) => dtypes.includes(x.dtype) && x.ndim >= rank && where(x));
    if (fit.length === 0 || this.dice.chance(0.1))
      return this.#taking(this.fresh(this.dtype(dtypes), this.shape(rank)));
    return this.#taking(this.dice.chance(0.6) ? fit.at(-1) : this.dice.pick(fit));
  }

  /** A tensor of this shape over the memory of `x`, with its own order of axes and its own start, if there is room. */
  #over(x, dtype, shape) {
    const { dice } = this;
    const [width, ownWidth] = [dtype, x.dtype].map((type) => storageBytes(type, 8) / 8);
    const spare = Math.floor(x.desc.byteExtent / width) - numelOf(shape);
    if (width < 1 || width > ownWidth || spare < 0) return undefined;
    const order = dice.chance() ? [...shape.keys()] : dice.shuffled([...shape.keys()]);
    const sizes = order.map((from) => shape[from]);
    const skip = dice.chance() ? Math.min(spare, dice.below(3)) : dice.below(spare + 1);
    return x.withDesc(new TensorDesc(dtype, sizes), skip * width).permute(order.map((_, to) => order.indexOf(to)));
  }

  /** Another operand: `x` itself, something that overlaps a tensor in use, or new values. */
  beside(x, shape = x.shape, dtype = x.dtype) {
    const { dice } = this;
    const isAlike = dtype === x.dtype && `${shape}` === `${x.shape}`;
    if (isAlike && dice.chance(0.15)) return this.#taking(x);
    const host = dice.chance() ? x : dice.pick(this.tensors);
    // Floats that are read from the bytes of another type are mostly wild, which leaves little to compare.
    const suits = !FLOATS.includes(dtype) || host.dtype === dtype;
    return this.#taking((suits && dice.chance(0.6) && this.#over(host, dtype, shape)) || this.fresh(dtype, shape));
  }

  /** A shape that broadcasts to `shape`. */
  narrower(shape) {
    const { dice } = this;
    if (dice.chance()) return shape;
    return shape
      .slice(dice.chance(0.7) ? 0 : dice.below(shape.length + 1))
      .map((size) => (dice.chance(0.4) ? 1 : size));
  }

  axis(x) {
    return this.dice.below(x.ndim) - (this.dice.chance() ? x.ndim : 0);
  }

  someAxes(x) {
    return this.dice.shuffled([...x.shape.keys()]).slice(0, this.dice.below(x.ndim + 1));
  }

  /** What a write reads. */
  source(x) {
    return this.isOracle && typeof x === "object" ? x.clone() : x;
  }

  /** `apply(inputs, options)`, half of the time into an `out`. */
  maybeInto(inputs, shape, dtype, apply) {
    if (this.dice.chance()) return apply(inputs, undefined);
    const out = this.beside(inputs[0], shape, dtype);
    this.taken.pop();
    const sources = inputs.map((x) => this.source(x));
    // A tolerance is judged by what the inputs held before the write.
    this.taken = this.taken.map((x) => sources[inputs.indexOf(x)] ?? x);
    return apply(sources, { out });
  }
}
