/** The manual's pages, each split into its prose and its snippets. */

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../support/config.js";

/** Either kind of fence, also inside a list or a quotation, so that no snippet passes for prose. */
const FENCED = /^[ >]*(`{3,}|~{3,})(.*)\n([\s\S]*?)^[ >]*\1$/gm;

function readPage(path) {
  const text = readFileSync(join(ROOT, path), "utf8");
  const snippets = Array.from(text.matchAll(FENCED), ({ 2: kind, 3: code, index }) => {
    const line = text.slice(0, index).split("\n").length;
    return { kind, code, place: `${path}:${line}` };
  });
  return { path, text, prose: text.replace(FENCED, ""), snippets };
}

const names = readdirSync(join(ROOT, "docs")).filter((name) => name.endsWith(".md"));

export const PAGES = ["README.md", ...names.map((name) => `docs/${name}`)].map(readPage);

/** A snippet's `kind` is what follows its opening fence, such as `ts cuda`. */
export const SNIPPETS = PAGES.flatMap(({ snippets }) => snippets);

export const snippetsOf = (...kinds) => SNIPPETS.filter(({ kind }) => kinds.includes(kind));
