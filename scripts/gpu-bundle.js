// Packs Node, the build, the tests and the GPU benchmark into one file that runs itself: sh axten-gpu.run [--rehearse]
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const TARGET = "axten-gpu.run";
const MOST_BYTES = 50 * 2 ** 20;
const OURS = ["package.json", "tsconfig.json", "dist", "build/Release/axten.node", "test", "bench", "examples"];
const TOOLS = ["vitest", "tsx", "cli-progress", "@huggingface/hub", "@huggingface/tokenizers"];

// The archive starts on the line after the last of these. Python unpacks it, for a machine with PyTorch may lack xz.
const HEADER = `#!/bin/sh
set -eu
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
tail -n +"$(awk '/^exit \\$status$/ { print NR + 1; exit }' "$0")" "$0" >"$folder/bundle.tar.xz"
python3 -m tarfile --extract "$folder/bundle.tar.xz" "$folder"
cd "$folder"
status=0
./node node_modules/vitest/vitest.mjs run --config test/cuda/gpu.config.ts || status=1
./node --import tsx bench/gpu.ts "$@" || status=1
exit $status
`;

const roots = TOOLS.map((name) => `:root > [name="${name}"]`);
const selector = [":root > .prod", ":root > .prod *", ...roots, ...roots.map((root) => `${root} *`)].join(", ");
const packages = JSON.parse(execFileSync("npm", ["query", selector], { encoding: "utf8", maxBuffer: Infinity }))
  .map(({ location }) => location)
  .filter((location) => !/@types|musl|typescript/.test(location));

const scratch = mkdtempSync(join(tmpdir(), "axten-bundle-"));
try {
  copyFileSync(process.execPath, join(scratch, "node"));
  execFileSync("strip", [join(scratch, "node")]);
  const contents = [
    "--exclude=*.map",
    "--exclude=*.d.ts",
    "--exclude=*.md",
    ...OURS,
    ...packages,
    "-C",
    scratch,
    "node",
  ];
  const archive = execFileSync("tar", ["--use-compress-program=xz -3 -T0", "-cf", "-", ...contents], {
    maxBuffer: Infinity,
  });
  const bundle = Buffer.concat([Buffer.from(HEADER), archive]);
  const size = `${(bundle.length / 2 ** 20).toFixed(1)} MiB`;
  if (bundle.length > MOST_BYTES) throw new Error(`the bundle would take ${size}, which is over the limit of 50 MiB`);
  writeFileSync(TARGET, bundle, { mode: 0o755 });
  console.log(`${TARGET}: ${size}`);
} finally {
  rmSync(scratch, { recursive: true });
}
