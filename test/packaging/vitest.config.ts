import { builtPackage } from "../support/config.js";

export default builtPackage({
  include: ["test/packaging/*.test.ts"],
  globalSetup: "test/packaging/pack.ts",
  testTimeout: 900_000,
});
