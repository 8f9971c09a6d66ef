/** The CUDA provider. Nothing of CUDA is loaded until a GPU is asked for. */

import type { Kernels, Provider } from "../../runtime/provider.js";
import { attention } from "./families/attention.js";
import { fused } from "./families/fused.js";
import { generate } from "./families/generate.js";
import { index } from "./families/indexing.js";
import { map } from "./families/map.js";
import { matmul } from "./families/matmul.js";
import { reduce } from "./families/reduce.js";
import { rows } from "./families/rows.js";
import { sort } from "./families/sort.js";
import { Gpu } from "./gpu.js";
import { Launcher } from "./launcher.js";
import { loadDriver } from "./libraries.js";

export function openCuda(deviceIndex: number): Provider {
  const gpu = new Gpu(deviceIndex);
  const launcher = new Launcher(gpu);
  const kernels: Kernels = {
    map: map.bind(undefined, launcher),
    fused: fused.bind(undefined, launcher),
    reduce: reduce.bind(undefined, launcher),
    rows: rows.bind(undefined, launcher),
    sort: sort.bind(undefined, launcher),
    matmul: matmul.bind(undefined, launcher),
    index: index.bind(undefined, launcher),
    attention: attention.bind(undefined, launcher),
    generate: generate.bind(undefined, launcher),
  };
  return Object.assign(gpu, { kernels });
}

export function countGpus(): number {
  try {
    return loadDriver().deviceCount;
  } catch {
    return 0;
  }
}
