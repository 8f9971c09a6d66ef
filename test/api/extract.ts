/** Reads the public types out of dist/ with API Extractor, which follows every name that a signature mentions. */

import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Extractor, ExtractorConfig } from "@microsoft/api-extractor";
import { ROOT } from "../support/config.js";

const MANIFEST = join(ROOT, "package.json");

/** Each entry point's module, by a name that can be a namespace: `axten/axes` is `axten_axes`. */
export const ENTRY_POINTS = Object.entries(JSON.parse(readFileSync(MANIFEST, "utf8")).exports)
  .filter(([, target]) => target.types !== undefined)
  .map(([path, target]) => ({ name: `axten${path.slice(1).replaceAll("/", "_")}`, file: join(ROOT, target.default) }));

/** The extractor takes one entry point, so this joins them, and a type that they share is reported once. */
function joinEntryPoints(folder) {
  const path = join(folder, "entry-points.d.ts");
  const imports = ENTRY_POINTS.map(({ name, file }) => `import * as ${name} from ${JSON.stringify(file)};\n`);
  writeFileSync(path, `${imports.join("")}export { ${ENTRY_POINTS.map(({ name }) => name)} };\n`);
  return path;
}

function run(folder) {
  const entry = joinEntryPoints(folder);
  const compilerOptions = { strict: true, target: "es2022", module: "nodenext", types: [] };
  const silent = { default: { logLevel: "none" } };
  const config = ExtractorConfig.prepare({
    packageJsonFullPath: MANIFEST,
    configObject: {
      projectFolder: ROOT,
      mainEntryPointFilePath: entry,
      compiler: { overrideTsconfig: { compilerOptions, files: [entry] } },
      newlineKind: "lf",
      apiReport: { enabled: true, includeForgottenExports: true, reportFolder: folder, reportTempFolder: folder },
      docModel: { enabled: true, includeForgottenExports: true, apiJsonFilePath: join(folder, "model.json") },
      messages: {
        compilerMessageReporting: { default: { logLevel: "error" } },
        extractorMessageReporting: silent,
        tsdocMessageReporting: silent,
      },
    },
  });
  const errors = [];
  const messageCallback = (message) => {
    message.handled = true;
    if (message.logLevel === "error") errors.push(message.formatMessageWithLocation(ROOT));
  };
  Extractor.invoke(config, { localBuild: true, messageCallback });
  if (errors.length > 0) throw new Error(errors.join("\n"));
}

/**
 * `signatures` is the text of every declaration that can be reached, without comments. `declarations` is the same as a
 * tree of `{ kind, name, docComment, members }`, in which the entry points are the namespaces.
 */
export function extractTypes() {
  const folder = mkdtempSync(join(tmpdir(), "axten-"));
  try {
    run(folder);
    const [, report] = readFileSync(join(folder, "axten.api.md"), "utf8").split(/^```.*$/m);
    const signatures = report.replace(/^ *\/\/ .*\n/gm, "").trim();
    const [{ members: declarations }] = JSON.parse(readFileSync(join(folder, "model.json"), "utf8")).members;
    return { signatures, declarations };
  } finally {
    rmSync(folder, { recursive: true });
  }
}
