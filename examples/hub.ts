/** Finds a model's files: in a folder, in the Hugging Face cache that Python also uses, or by downloading them into it. */

import { createWriteStream, existsSync } from "node:fs";
import { copyFile, mkdir, readFile, rename, rm, stat, symlink, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { pipeline } from "node:stream/promises";
import {
  downloadFile,
  getHFHubCachePath,
  getRepoFolderName,
  type ListFileEntry,
  listFiles,
  modelInfo,
} from "@huggingface/hub";
import { Tokenizer } from "@huggingface/tokenizers";
import { Presets, SingleBar } from "cli-progress";

const WEIGHTS = "model.safetensors";
const FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", WEIGHTS];
const INDEX = `${WEIGHTS}.index.json`;
const HUB = { hubUrl: process.env.HF_ENDPOINT ?? "https://huggingface.co", accessToken: process.env.HF_TOKEN };
const HUB_ID = /^\w[\w.-]*\/\w[\w.-]*$/;

const missingFrom = (folder: string, files: string[]): string[] =>
  files.filter((name) => !existsSync(join(folder, name)));

/** What a snapshot still needs. Once it has an index, that says which shards. */
async function wantedBy(folder: string, files: string[]): Promise<string[]> {
  const missing = missingFrom(folder, files);
  if (!missing.includes(WEIGHTS)) return missing;
  if (!existsSync(join(folder, INDEX))) return [...missing, INDEX];
  const { weight_map = {} } = await readJson<{ weight_map?: Record<string, string> }>(folder, INDEX);
  return missingFrom(folder, [...missing.filter((name) => name !== WEIGHTS), ...Object.values(weight_map)]);
}

async function download(repo: string, revision: string, path: string, size: number, blob: string): Promise<void> {
  const downloadInfo = { size, etag: revision, url: `${HUB.hubUrl}/${repo}/resolve/${revision}/${path}` };
  const file = await downloadFile({ ...HUB, repo, revision, path, downloadInfo });
  if (file === null) throw new Error(`${repo} has no ${path}`);
  const bar = new SingleBar({ format: `${path} {bar} {percentage}% | {eta}s left` }, Presets.shades_classic);
  const partial = `${blob}.${process.pid}.incomplete`;
  async function* counted(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    for await (const chunk of chunks) {
      bar.increment(chunk.length);
      yield chunk;
    }
  }
  bar.start(size, 0);
  try {
    await pipeline(file.stream(), counted, createWriteStream(partial));
    if ((await stat(partial)).size !== size) throw new Error(`the download of ${path} ended early; try again`);
    await rename(partial, blob);
  } finally {
    bar.stop();
    await rm(partial, { force: true });
  }
}

async function fetchSnapshot(repo: string, root: string, files: string[]): Promise<string> {
  const { sha } = await modelInfo({ ...HUB, name: repo, revision: "main", additionalFields: ["sha"] });
  const folder = join(root, "snapshots", sha);
  const listed: ListFileEntry[] = [];
  for await (const file of listFiles({ ...HUB, repo, revision: sha, recursive: true })) listed.push(file);
  const turnOf = ({ path }: ListFileEntry): number => (path === WEIGHTS ? 0 : path === INDEX ? 1 : 2);
  for (const { path, size, oid, lfs } of listed.sort((a, b) => turnOf(a) - turnOf(b))) {
    if (!(await wantedBy(folder, files)).includes(path)) continue;
    const blob = join(root, "blobs", lfs?.oid ?? String(oid));
    const link = join(folder, path);
    for (const parent of [dirname(link), dirname(blob), join(root, "refs")]) await mkdir(parent, { recursive: true });
    if (!existsSync(blob)) await download(repo, sha, path, size, blob);
    // Windows lets few users make links.
    if (process.platform === "win32") await copyFile(blob, link);
    else await symlink(relative(dirname(link), blob), link);
    await writeFile(join(root, "refs", "main"), sha);
  }
  return folder;
}

async function snapshotOf(repo: string, files: string[]): Promise<string> {
  if (!HUB_ID.test(repo)) throw new Error(`${repo} is neither a folder nor a hub id of the form owner/name`);
  const root = join(getHFHubCachePath(), getRepoFolderName({ type: "model", name: repo }));
  const pointer = join(root, "refs", "main");
  const cached = existsSync(pointer) && join(root, "snapshots", (await readFile(pointer, "utf8")).trim());
  if (cached && (await wantedBy(cached, files)).length === 0) return cached;
  return fetchSnapshot(repo, root, files).catch((error: Error) => {
    throw new Error(`${repo} is not a folder, and could not be fetched from the hub: ${error.message}`);
  });
}

/** The folder of a model that is named by a folder or a hub id. A model that is in the cache needs no network. */
export async function modelFolder(model: string, files = FILES): Promise<string> {
  const folder = existsSync(model) ? model : await snapshotOf(model, files);
  // loadSafetensors knows more names for the weights, and says what a folder lacks.
  const missing = missingFrom(folder, files).filter((name) => name !== WEIGHTS);
  if (missing.length > 0) throw new Error(`${model} has no ${missing.join(", ")}`);
  return folder;
}

export async function readJson<T extends object>(folder: string, name: string): Promise<T> {
  const text = new TextDecoder().decode(await readFile(join(folder, name)));
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`${join(folder, name)} is not valid JSON: ${(error as Error).message}`);
  }
}

export async function loadTokenizer(folder: string): Promise<Tokenizer> {
  return new Tokenizer(await readJson(folder, "tokenizer.json"), await readJson(folder, "tokenizer_config.json"));
}
