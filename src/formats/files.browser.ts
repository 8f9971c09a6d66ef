/** Stands in for files.ts in a browser, which has no paths. */

import { show, TensorError } from "../core/errors.js";
import type * as node from "./files.js";

function refuse(op: string, path: string | URL): never {
  const remedy = "pass the bytes of a fetch() or a File, and save with encodeSafetensors";
  throw new TensorError("UNSUPPORTED", `${op}: a browser has no path ${show(String(path))}; ${remedy}`);
}

export const openFile: typeof node.openFile = refuse;
export const replaceFile: typeof node.replaceFile = refuse;
