import { builtPackage } from "../support/config.js";

export default builtPackage({ include: ["test/models/*.test.ts"], testTimeout: 1_200_000 });
