// Builds the addon. A failure does not fail the install, for the library still works without it, slowly.
import { spawnSync } from "node:child_process";

const { status } = spawnSync("node-gyp rebuild --jobs max", { shell: true, stdio: "inherit" });
if (status !== 0)
  console.warn('axten: the native addon did not build, so "cpu" will run on the slow portable provider.');
