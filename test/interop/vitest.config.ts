import { builtPackage } from "../support/config.js";

export default builtPackage({ include: ["test/interop/*.test.ts"], testTimeout: 1_200_000 });
