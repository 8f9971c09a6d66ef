/** Seeded inputs for the conformance table, made alike on any device. */

import { fromBytes, storageBytes, tensor } from "axten";
import { FLOATS } from "../support/dtypes.js";

const SPECIAL_FLOATS = [
  NaN,
  Infinity,
  -Infinity,
  0,
  -0,
  1,
  -1,
  0.5,
  1.5,
  -2.5,
  1e-9,
  -1e-40,
  30,
  -30,
  88.5,
  -100,
  3e38,
];

function specialIntegers(dtype) {
  const bits = BigInt(storageBytes(dtype, 8));
  const wrap = dtype.startsWith("u") ? BigInt.asUintN : BigInt.asIntN;
  const half = 1n << (bits - 1n);
  return [0n, 1n, -1n, 2n, -3n, 7n, half, half - 1n, half + 1n, half / 3n].map((value) => wrap(Number(bits), value));
}

export class Inputs {
  #state;

  constructor(
    readonly device,
    seed = 0x2545f491,
  ) {
    this.#state = seed;
  }

  /** In [0, 1), by xorshift. */
  random() {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return (this.#state >>> 0) / 2 ** 32;
  }

  #from(dtype, shape, value) {
    const values = Float64Array.from({ length: shape.reduce((a, b) => a * b, 1) }, value);
    // Cast on the host, so that every device starts from the same bits.
    return tensor(values, { dtype, shape }).to(this.device);
  }

  /** Floats in [low, high); integers small enough for every type, with many ties. */
  plain(dtype, shape, low = -2, high = 2) {
    if (FLOATS.includes(dtype)) return this.#from(dtype, shape, () => low + (high - low) * this.random());
    const [least, count] = dtype === "bool" ? [0, 2] : dtype.startsWith("u") ? [0, 20] : [-9, 19];
    return this.#from(dtype, shape, () => least + Math.floor(count * this.random()));
  }

  /** Any bits at all. */
  bits(dtype, shape) {
    const count = shape.reduce((a, b) => a * b, 1);
    const bytes = Uint8Array.from({ length: storageBytes(dtype, count) }, () => 256 * this.random());
    return fromBytes(dtype, shape, bytes, { device: this.device });
  }

  /** The values at the edges of a type. */
  special(dtype) {
    if (dtype === "bool") return fromBytes(dtype, [4], Uint8Array.of(0, 1, 2, 200), { device: this.device });
    return tensor(FLOATS.includes(dtype) ? SPECIAL_FLOATS : specialIntegers(dtype), { dtype }).to(this.device);
  }

  /** Plain floats, with NaN and infinities among about `share` of them. */
  spiked(dtype, shape, share) {
    const spike = () => SPECIAL_FLOATS[Math.floor(3 * this.random())];
    return this.#from(dtype, shape, () => (this.random() < share ? spike() : 4 * this.random() - 2));
  }

  indices(shape, size, dtype = "int64") {
    return this.#from(dtype, shape, () => Math.floor(size * this.random()));
  }

  /** One shape laid out in each way that kernels tell apart: dense, transposed, with gaps, offset and broadcast. */
  layouts(dtype, shape) {
    const reversed = [...shape.keys()].reverse();
    const last = shape.length - 1;
    const grown = shape.map((size) => size + 2);
    const [starts, ends] = [shape.map(() => 1), shape.map((size) => size + 1)];
    return [
      this.plain(dtype, shape),
      this.plain(dtype, shape.toReversed()).permute(reversed),
      this.plain(dtype, shape.with(last, 2 * shape[last])).slice(last, 1, undefined, 2),
      this.plain(dtype, grown).view(starts, ends),
      this.plain(dtype, shape.with(0, 1)).expand(shape),
      this.plain(dtype, shape.with(last, 1)).expand(shape),
    ];
  }
}
