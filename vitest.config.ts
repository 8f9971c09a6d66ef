import { createRequire } from "node:module";
import { defineConfig } from "vitest/config";
import { builtPackage } from "./test/support/config.js";

const { isas } = createRequire(import.meta.url)("./build/Release/axten.node");
const lacking = process.arch === "x64" ? ["avx2", "avx512"].filter((isa) => !isas.includes(isa)) : [];
if (lacking.length > 0) console.warn(`NOT RUN: the kernels for ${lacking.join(" and ")}, which this machine lacks.`);

export default defineConfig({
  test: {
    projects: [
      builtPackage({ name: "unit", include: ["test/*.test.ts"] }),
      ...isas.map((isa) =>
        builtPackage({
          name: isa,
          include: ["test/conformance/*.test.ts"],
          env: { AXTEN_ISA: isa, AXTEN_THREADS: "3" },
        }),
      ),
    ],
  },
});
