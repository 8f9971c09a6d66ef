/** The suites for a real GPU, which the bundle runs. */

import { builtPackage } from "../support/config.js";

export default builtPackage({
  include: ["test/conformance/*.test.ts", "test/cuda/provider.test.ts"],
  env: { AXTEN_TEST_DEVICE: "cuda:0" },
  testTimeout: 300_000,
});
