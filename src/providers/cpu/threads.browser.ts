/** Stands in for threads.ts in a browser, where the cpu has one thread. */

import { checkInteger } from "../../core/arguments.js";

/** Checks the count, and changes nothing. */
export function setThreads(count: number): void {
  checkInteger("setThreads", "the count", count, 1);
}
