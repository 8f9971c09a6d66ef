import { builtPackage } from "../support/config.js";

export default builtPackage({ include: ["test/onnx/*.test.ts"], testTimeout: 1_200_000 });
