/** A user's project, outside the checkout. */

import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { scratchFolder } from "../support/expect.js";

/** Runs a command that must succeed. */
export function run(cwd, [command, ...args], env = {}) {
  const done = spawnSync(command, args, { cwd, env: { ...process.env, NODE_PATH: "", ...env }, encoding: "utf8" });
  expect(done.status, `${command} ${args.join(" ")}\n${done.error ?? done.stdout + done.stderr}`).toBe(0);
  return done;
}

export function projectWith(spec, flags = [], env = {}) {
  const folder = scratchFolder();
  writeFileSync(join(folder, "package.json"), '{ "private": true }');
  run(folder, ["npm", "install", "--no-audit", "--no-fund", "--prefer-offline", ...flags, spec], env);
  return folder;
}
