// Compiles src/ to dist/ as CommonJS. Every Node 20 can both import and require that, so a process gets one copy.
// dist/browser/ is the same source as ES modules, with each x.browser.ts in the place of its x.ts.
import { spawnSync } from "node:child_process";
import { chmodSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

function compile(flags = "") {
  const { status } = spawnSync(`tsc -p tsconfig.build.json ${flags}`, { shell: true, stdio: "inherit" });
  if (status !== 0) process.exit(1);
}

const standInsUnder = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((path) => path.includes(".browser."))
    .map((path) => join(folder, path));

rmSync("dist", { recursive: true, force: true });
compile();
for (const path of standInsUnder("dist")) rmSync(path);
writeFileSync("dist/package.json", '{ "type": "commonjs" }\n');
chmodSync("dist/cli/main.js", 0o755);

compile("--module esnext --declaration false --noCheck --outDir dist/browser");
for (const path of standInsUnder("dist/browser")) renameSync(path, path.replace(".browser.", "."));
rmSync("dist/browser/cli", { recursive: true });
writeFileSync("dist/browser/package.json", '{ "type": "module" }\n');
