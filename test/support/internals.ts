/** The library's hidden parts, from whichever build `axten` stands for in this suite. */

import { createRequire } from "node:module";
import "axten";

/** What some module of dist/ exports under `name`. */
export function internal(name) {
  const modules = Object.values(createRequire(import.meta.url).cache);
  const owner = modules.find(({ id, exports }) => /[\\/]dist[\\/]\w+[\\/]/.test(id) && Object.hasOwn(exports, name));
  if (owner === undefined) throw new Error(`no loaded module exports ${name}`);
  return owner.exports[name];
}
