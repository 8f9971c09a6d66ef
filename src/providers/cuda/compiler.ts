/** Compiles kernel text to a cubin with NVRTC, through a cache on disk. */

import { createHash, randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { TensorError } from "../../core/errors.js";
import { received } from "./ffi.js";
import { loadNvrtc } from "./libraries.js";

/**
 * A cubin for the exact GPU, because a driver refuses PTX from a newer toolkit. Products and sums are not contracted,
 * so that a fused kernel rounds as the separate ones do.
 */
export function optionsFor(architecture: number): string[] {
  return [
    `--gpu-architecture=sm_${architecture}`,
    "--std=c++17",
    "--device-as-default-execution-space",
    "--fmad=false",
  ];
}

export function compile(source: string, options: string[]): { cubin: Buffer; log: string } {
  const { call, attempt } = loadNvrtc();
  const program = received((slot) => call.nvrtcCreateProgram(slot, source, "kernel.cu", 0, 0, 0));
  const fetch = (sizeOf: typeof call.nvrtcGetCUBINSize, fill: typeof call.nvrtcGetCUBIN): Buffer => {
    const bytes = Buffer.alloc(received((slot) => sizeOf(program, slot)));
    fill(program, bytes);
    return bytes;
  };
  try {
    const status = attempt.nvrtcCompileProgram(program, options.length, options);
    const log = fetch(call.nvrtcGetProgramLogSize, call.nvrtcGetProgramLog).toString().replaceAll("\0", "");
    if (status !== 0) throw new TensorError("DRIVER", `NVRTC could not compile a kernel with ${options[0]}:\n${log}`);
    return { cubin: fetch(call.nvrtcGetCUBINSize, call.nvrtcGetCUBIN), log };
  } finally {
    attempt.nvrtcDestroyProgram(BigUint64Array.of(BigInt(program)));
  }
}

const digestOf = (data: string | Uint8Array): Buffer => createHash("sha256").update(data).digest();
const DIGEST_BYTES = 32;

function cachePath(source: string, options: string[]): string {
  const { call, path } = loadNvrtc();
  const version = [new Int32Array(1), new Int32Array(1)] as const;
  call.nvrtcVersion(...version);
  const { AXTEN_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  const folder = AXTEN_CACHE_DIR || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "axten");
  return join(folder, "cubins", digestOf(JSON.stringify([path, version, options, source])).toString("hex"));
}

/** An entry starts with the digest of the rest, for the driver takes a cubin with no length and would run a damaged one. */
function readEntry(path: string): Buffer | undefined {
  try {
    const entry = readFileSync(path);
    const cubin = Buffer.from(entry.subarray(DIGEST_BYTES));
    return digestOf(cubin).equals(entry.subarray(0, DIGEST_BYTES)) ? cubin : undefined;
  } catch {
    return undefined;
  }
}

/** The cache only saves time, so a folder that cannot be written is no error. */
function writeEntry(path: string, cubin: Buffer): void {
  const temporary = `${path}.${randomUUID()}`;
  try {
    mkdirSync(dirname(path), { recursive: true });
    try {
      writeFileSync(temporary, Buffer.concat([digestOf(cubin), cubin]));
      renameSync(temporary, path);
    } finally {
      rmSync(temporary, { force: true });
    }
  } catch {}
}

export function cubinFor(source: string, architecture: number): Buffer {
  const options = optionsFor(architecture);
  const path = cachePath(source, options);
  const cached = readEntry(path);
  if (cached !== undefined) return cached;
  const { cubin } = compile(source, options);
  writeEntry(path, cubin);
  return cubin;
}
