/** The conformance suite, with Vitest on this machine's Node and its workers on the emulated one. run.sh sets it up. */

import { stagedPackage } from "../support/config.js";

const stage = process.env.AXTEN_ARM_STAGE;
if (!stage) throw new Error('run this suite with "npm run test:arm"');
// Workers are forked from this path.
process.execPath = `${stage}/node`;

export default stagedPackage(stage, {
  include: ["test/conformance/*.test.ts"],
  setupFiles: ["test/arm/setup.ts"],
  pool: "forks",
  isolate: false,
  maxWorkers: 2,
  env: { AXTEN_THREADS: "3" },
  testTimeout: 600_000,
});
