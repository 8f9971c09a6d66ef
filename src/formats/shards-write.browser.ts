/** Stands in for shards-write.ts in a browser, which has no paths. */

import { replaceFile } from "./files.js";

export const writeCheckpoint = (op: string, path: string | URL): Promise<void> => replaceFile(op, path, []);
