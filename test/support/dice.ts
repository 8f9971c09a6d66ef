/** Seeded choices. */

export class Dice {
  #state;

  constructor(seed) {
    this.#state = seed | 0;
  }

  /** In [0, 1): a counter, with its bits mixed, so that neighbouring seeds have nothing in common. */
  random() {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.#state ^ (this.#state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }

  /** From 0 to `count - 1`. */
  below(count) {
    return Math.floor(count * this.random());
  }

  chance(share = 0.5) {
    return this.random() < share;
  }

  pick(list) {
    return list[this.below(list.length)];
  }

  shuffled(list) {
    const rest = [...list];
    return list.map(() => rest.splice(this.below(rest.length), 1)[0]);
  }
}
