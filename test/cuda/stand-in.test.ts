/** What only the stand-in can show: that it catches faults, and how the provider meets a small, old or missing GPU. */

import { readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { runNode, runScript, scratchFolder } from "../support/expect.js";

/** What a script's last expression gives or throws, and what the stand-in said. */
function outcomeOf(body, env = {}) {
  const script = `const ax = require("axten"), device = "cuda";
    (async () => { ${body} })().catch((error) => error.code + " " + error.message).then((result) => console.log(JSON.stringify(result)));`;
  const { stdout, stderr } = runNode(["-e", script], { env });
  return { result: JSON.parse(stdout), stderr };
}

describe("the stand-in catches", () => {
  const transpose = "return ax.ones([32, 32], { device }).transpose(0, 1).contiguous().sum().item();";
  const tail = "return ax.ones([17], { device }).sum().item();";
  const offset = "return ax.ones([64], { device }).slice(0, 1).neg().sum().item();";
  const streams = `
    const x = ax.zeros([8], { device });
    const [, sum] = await Promise.all([new ax.Stream(device).run(() => x.fill(1)), new ax.Stream(device).run(() => x.sum())]);
    return sum.item();`;
  const edit = (find, replacement) => ({ STAND_IN_FIND: find, STAND_IN_REPLACE: replacement });

  test.each([
    [
      "a removed barrier",
      transpose,
      1024,
      edit("STRIDE(1, 1));\n    }\n    __syncthreads();", "STRIDE(1, 1));\n    }"),
      /no barrier/,
      /LAUNCH_FAILED/,
    ],
    [
      "an overrun",
      "return ax.ones([16], { device }).neg().sum().item();",
      -16,
      edit("task < (count)", "task <= (count)"),
      /out of bounds/,
      /ILLEGAL_ADDRESS/,
    ],
    ["a misaligned load", offset, -63, edit("% alignof(Pack<S, N>) == 0", "!= 0"), /misaligned/, /MISALIGNED_ADDRESS/],
    [
      "an argument of the wrong width",
      tail,
      17,
      edit("  double real;", "  double real, more;"),
      /wrong width/,
      /INVALID_VALUE/,
    ],
    ["a missing stream wait", streams, 8, { STAND_IN_DROP_WAITS: "1" }, /no wait between/, /LAUNCH_FAILED/],
  ])("%s", (_, body, right, fault, complaint, status) => {
    expect(outcomeOf(body)).toEqual({ result: right, stderr: "" });
    const { result, stderr } = outcomeOf(body, fault);
    expect(stderr).toMatch(complaint);
    expect(result).toMatch(/^DRIVER .* failed with CUDA_ERROR_/);
    expect(result).toMatch(status);
  });
});

test("on a small GPU, forgotten tensors are reclaimed in a loop that never yields, and then the error gives the sizes", () => {
  const body = `
    for (let step = 0; step < 300; step++) ax.empty([2 ** 20], { device });
    const held = ax.empty([2 ** 23], { device });
    try { ax.empty([2 ** 23], { device }); } catch (error) { return [error.code, error.message, held.numel, ax.ones([2], { device }).sum().item()]; }`;
  const message = expect.stringMatching(
    /cannot allocate 33554432 bytes on cuda:0, where 33554432 are in use .*CUDA_ERROR_OUT_OF_MEMORY/,
  );
  expect(outcomeOf(body, { STAND_IN_MEMORY: "50000000" }).result).toEqual(["OUT_OF_MEMORY", message, 2 ** 23, 2]);
});

test("working memory makes the pool give way, and a worker's memory goes with it", () => {
  const body = `
    const { Worker } = require("node:worker_threads");
    for (let turn = 0; turn < 3; turn++) {
      await require("node:events").once(new Worker('require("axten").empty([3e6], { device: "cuda" })', { eval: true }), "exit");
    }
    const x = ax.arange(0, 1e5, { device });
    ax.empty([3.6e6], { device }).dispose();
    return x.topk(1).values.item();`;
  expect(outcomeOf(body, { STAND_IN_MEMORY: "16777216" }).result).toBe(99999);
});

test("each worker thread makes the context its own", () => {
  const sum = runScript(`
    import { once } from "node:events";
    import { Worker } from "node:worker_threads";
    const here = ax.ones([2], { device: "cuda" });
    const source = 'require("node:worker_threads").parentPort.postMessage(require("axten").ones([5], { device: "cuda" }).sum().item())';
    const [there] = await once(new Worker(source, { eval: true, execArgv: [] }), "message");
    console.log(there + here.sum().item());`);
  expect(sum).toBe(7);
});

test("cubins are cached on disk, and a damaged entry is made again", () => {
  const env = { AXTEN_CACHE_DIR: scratchFolder() };
  const body = "return ax.ones([1], { device }).item();";
  const entries = () => readdirSync(join(env.AXTEN_CACHE_DIR, "cubins"));
  expect([outcomeOf(body, env).result, entries().length]).toEqual([1, 1]);
  writeFileSync(join(env.AXTEN_CACHE_DIR, "cubins", entries()[0]), "half a file".repeat(9));
  expect([outcomeOf(body, env).result, entries().length]).toEqual([1, 1]);
});

describe("what is missing is named, with its remedy", () => {
  const attempt = (use) => `try { ${use}; } catch (error) { return [ax.devices(), error.code + " " + error.message]; }`;
  const only = (...names) => {
    const folder = scratchFolder();
    for (const name of names) symlinkSync(join(process.env.AXTEN_CUDA_PATH, name), join(folder, name));
    return { AXTEN_CUDA_PATH: folder, CUDA_HOME: "", CUDA_PATH: "", CONDA_PREFIX: "" };
  };
  const none = ["cpu", "js:0"];
  const both = ["cpu", "cuda:0", "cuda:1", "js:0"];

  test.each([
    [
      "the driver",
      () => only(),
      none,
      /^DEVICE cuda: no driver: libcuda.so.1 was not found in AXTEN_CUDA_PATH .* Install NVIDIA's driver/,
    ],
    ["a GPU", () => ({ STAND_IN_DEVICES: "0" }), none, /^DEVICE .*cuInit failed with CUDA_ERROR_NO_DEVICE/],
    ["a new enough driver", () => ({ STAND_IN_VERSION: "11080" }), none, /^DEVICE .*supports only CUDA 11/],
    [
      "NVRTC",
      () => only("libcuda.so.1"),
      both,
      /^DEVICE cuda: libnvrtc.so.13 or libnvrtc.so.12 was not found in .*pip install nvidia-cuda-nvrtc/,
    ],
    [
      "an NVRTC that the driver can run",
      () => ({ STAND_IN_VERSION: "12040" }),
      both,
      /^DEVICE cuda: libnvrtc.so.12 was not found .*nvrtc-cu12/,
    ],
    [
      "cuBLAS",
      () => only("libcuda.so.1", "libnvrtc.so.13"),
      both,
      /^DEVICE cuda: libcublas.so.13 .*pip install nvidia-cublas/,
    ],
  ])("%s", (_, env, listed, message) => {
    const { result } = outcomeOf(attempt("const x = ax.ones([2, 2], { device }); x.matmul(x)"), env());
    expect(result).toEqual([listed, expect.stringMatching(message)]);
  });

  test("a GPU past the last", () => {
    expect(outcomeOf(attempt('ax.ones([1], { device: "cuda:2" })')).result[1]).toMatch(
      /no such GPU; the driver sees 2/,
    );
  });
});
