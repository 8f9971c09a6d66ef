// Compiles src/ to dist/ as CommonJS. Every Node 20 can both import and require that, so a process gets one copy.
import { spawnSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";

rmSync("dist", { recursive: true, force: true });
const { status } = spawnSync("tsc -p tsconfig.build.json", { shell: true, stdio: "inherit" });
if (status !== 0) process.exit(1);
writeFileSync("dist/package.json", '{ "type": "commonjs" }\n');
