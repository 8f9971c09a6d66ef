/** Stands in for folders.ts in a browser, which has no paths. */

import { openFile } from "./files.js";

export const openPath = openFile;
