/** The settings of the property tests. AXTEN_RUNS multiplies every count of runs, and AXTEN_SEED replaces the seed. */

export const SCALE = Number(process.env.AXTEN_RUNS ?? 1);
const SEED = Number(process.env.AXTEN_SEED ?? 1);
if (!(SCALE >= 1 && Number.isInteger(SEED))) throw new Error("AXTEN_RUNS must be 1 or more, and AXTEN_SEED an integer");

/** fast-check's parameters, for a property that usually gets `count` runs. */
export const runs = (count) => ({ seed: SEED, numRuns: Math.ceil(count * SCALE), includeErrorInReport: true });

/** Vitest's options for a test whose work grows with the runs. */
export const PATIENT = { timeout: Math.min(900_000 * SCALE, 2 ** 31 - 1) };
