/** The size of the cpu's thread pool, which all the threads of a process share. */

import { existsSync, readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { checkInteger } from "../../core/arguments.js";
import { TensorError } from "../../core/errors.js";
import { type Addon, loadAddon } from "./addon.js";

/** The files that hold a container's processor quota and its period, under cgroup versions 2 and 1. */
const QUOTA_FILES = [
  ["/sys/fs/cgroup/cpu.max"],
  ["/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us"],
];

/** The cores that `"<quota> <period>"` allows. With no limit, the quota is `max` or -1. */
export function coresInQuota(text: string): number {
  const [quota, period] = text.trim().split(/\s+/).map(Number);
  return quota > 0 && period > 0 ? Math.ceil(quota / period) : Infinity;
}

function usableCores(): number {
  const files = QUOTA_FILES.find((paths) => paths.every((path) => existsSync(path))) ?? [];
  return Math.min(availableParallelism(), coresInQuota(files.map((path) => readFileSync(path, "utf8")).join(" ")));
}

function resize(addon: Addon, op: string, count: number): void {
  if (count > addon.maxThreads) {
    throw new TensorError("RANGE", `${op}: ${count} threads is over the limit of ${addon.maxThreads}`);
  }
  addon.setThreads(count);
}

/** Sizes the pool from `AXTEN_THREADS` or the machine, unless it has a size already. */
export function sizePoolByDefault(addon: Addon): void {
  if (addon.threads() > 0) return;
  const setting = process.env.AXTEN_THREADS;
  if (!setting) addon.setThreads(usableCores());
  else resize(addon, "AXTEN_THREADS", checkInteger("AXTEN_THREADS", "its value", Number(setting) || setting, 1));
}

/** Sets how many threads the cpu's kernels use, for the whole process. No result depends on it. */
export function setThreads(count: number): void {
  const checked = checkInteger("setThreads", "the count", count, 1);
  const addon = loadAddon();
  if (typeof addon !== "string") resize(addon, "setThreads", checked);
}
