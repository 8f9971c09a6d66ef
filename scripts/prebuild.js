// Puts the addon that was built here where a tarball carries it, under a name that only this platform loads.
import { copyFileSync, existsSync, mkdirSync, rmSync } from "node:fs";

const built = "build/Release/axten.node";
rmSync("prebuilds", { recursive: true, force: true });
if (existsSync(built)) {
  const folder = `prebuilds/${process.platform}-${process.arch}`;
  const libc = process.report.getReport().header.glibcVersionRuntime ? ".glibc" : ".musl";
  mkdirSync(folder, { recursive: true });
  copyFileSync(built, `${folder}/axten${process.platform === "linux" ? libc : ""}.node`);
}
