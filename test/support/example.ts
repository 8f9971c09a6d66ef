/** Runs the examples as their users do. */

import { expect } from "vitest";
import { runNode } from "./expect.js";

export const runExample = (name, args, options?) =>
  runNode(["--import", "tsx", `examples/${name}.ts`, ...args], options);

/** The line of JSON that ends a generation. */
export function generated(args, options?) {
  const run = runExample("generate", [...args, "--json"], options);
  expect(run.status, run.stderr).toBe(0);
  return JSON.parse(run.stdout.trimEnd().split("\n").at(-1));
}
