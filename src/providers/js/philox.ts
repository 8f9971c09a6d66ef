/** Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): random bits as a pure function of a key and a counter. */

const MULTIPLIERS = [0xd2511f53, 0xcd9e8d57];
const KEY_STEPS = [0x9e3779b9, 0xbb67ae85];
const ROUNDS = 10;

/** The high word of a 32 × 32 bit product. Each partial product is exact in a double. */
function highWord(a: number, b: number): number {
  return Math.floor((a * (b >>> 16) + Math.floor((a * (b & 0xffff)) / 2 ** 16)) / 2 ** 16);
}

const lowOf = (x: bigint): number => Number(BigInt.asUintN(32, x));

/** Four 32-bit words for a 64-bit key and a 64-bit counter. */
export function philox(key: bigint, counter: bigint): number[] {
  let words = [lowOf(counter), lowOf(counter >> 32n), 0, 0];
  let keys = [lowOf(key), lowOf(key >> 32n)];
  for (let round = 0; round < ROUNDS; round++) {
    words = [
      (highWord(MULTIPLIERS[1], words[2]) ^ words[1] ^ keys[0]) >>> 0,
      Math.imul(MULTIPLIERS[1], words[2]) >>> 0,
      (highWord(MULTIPLIERS[0], words[0]) ^ words[3] ^ keys[1]) >>> 0,
      Math.imul(MULTIPLIERS[0], words[0]) >>> 0,
    ];
    keys = [(keys[0] + KEY_STEPS[0]) >>> 0, (keys[1] + KEY_STEPS[1]) >>> 0];
  }
  return words;
}
