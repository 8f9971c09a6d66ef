import { defineConfig } from "vitest/config";
import { builtPackage } from "../support/config.js";
import { STAND_IN, TOOLKIT } from "./setup.js";

const testTimeout = 900_000;

export default defineConfig({
  test: {
    projects: [
      builtPackage({
        name: "toolkit",
        include: ["test/cuda/toolkit/*.test.ts"],
        env: { AXTEN_CUDA_PATH: TOOLKIT },
        testTimeout,
      }),
      builtPackage({
        name: "stand-in",
        include: ["test/conformance/*.test.ts", "test/cuda/*.test.ts"],
        env: { ...STAND_IN, AXTEN_TEST_DEVICE: "cuda:0" },
        testTimeout,
      }),
    ],
  },
});
