/** The settings that every suite shares. */

import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** A suite that runs against dist/, which is what users get. */
export function builtPackage(test) {
  return {
    root: ROOT,
    resolve: {
      alias: {
        "axten/axes": `${ROOT}dist/axes.js`,
        "axten/onnx": `${ROOT}dist/onnx.js`,
        axten: `${ROOT}dist/index.js`,
      },
    },
    test: { testTimeout: 120_000, server: { deps: { external: [/[\\/]dist[\\/]/] } }, ...test },
  };
}
