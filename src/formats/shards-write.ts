/** Puts a safetensors checkpoint at a path, in steps after each of which the earlier or the new checkpoint is whole. */

import { randomBytes } from "node:crypto";
import { copyFile, link, mkdir, realpath, rename, rm } from "node:fs/promises";
import { basename, dirname, join, sep } from "node:path";
import { show, TensorError } from "../core/errors.js";
import { attempt, type Chunks, flush, openFile, pathOf, replaceFile, statusOf, writeNewFile } from "./files.js";
import type { Outgoing } from "./outgoing.js";
import { encodeIndex, INDEX_SUFFIX, MODEL_FILE, readIndex } from "./shard-index.js";

/** One file of a checkpoint. */
export interface Shard {
  readonly tensors: readonly Outgoing[];
  readonly chunks: Chunks;
}

const EXTENSION = ".safetensors";

/** What a shard's number goes between. Shards have the extension only if the name has, so no two names share any. */
function partsOf(path: string): [stem: string, extension: string] {
  const name = basename(path);
  return name.endsWith(EXTENSION) ? [name.slice(0, -EXTENSION.length), EXTENSION] : [name, ""];
}

/** The files of the earlier index that are named as this checkpoint's shards are. No other file is ever removed. */
async function earlierShards(op: string, path: string): Promise<string[]> {
  const shards = await openFile(op, path + INDEX_SUFFIX)
    .then((source) => readIndex(op, source))
    .catch(() => new Map<string, unknown>());
  const [stem, extension] = partsOf(path);
  const isOurs = (name: string): boolean => {
    const [, before, after] = /^(.*)-\d+-of-\d+(?:\.[0-9a-f]+)?(\.safetensors|)$/s.exec(name) ?? [];
    return (before === stem || before === `.${stem}`) && after === extension;
  };
  return [...shards.keys()].filter(isOurs);
}

/** Gives their file names. `mode` is for the files that replace none. */
async function writeShards(op: string, path: string, shards: readonly Shard[], mode?: number): Promise<string[]> {
  const at = (name: string): string => join(dirname(path), name);
  const digits = (count: number): string => String(count).padStart(5, "0");
  const [prefix, extension] = partsOf(path);
  const stems = shards.map((_, index) => `${prefix}-${digits(index + 1)}-of-${digits(shards.length)}`);
  const tag = randomBytes(6).toString("hex");
  const final = stems.map((stem) => stem + extension);
  const staged = stems.map((stem) => `.${stem}.${tag}${extension}`);
  const tensors = shards.map((shard) => shard.tensors);
  const commit = (files: string[]): Promise<void> =>
    replaceFile(op, path + INDEX_SUFFIX, [encodeIndex(files, tensors)], mode);
  const discard = (files: string[]): Promise<unknown> =>
    Promise.all(files.map((name) => rm(at(name), { force: true })));
  const earlier = await Promise.all(final.map((name) => statusOf(at(name))));
  const namesAreFree = earlier.every((status) => status === undefined);
  try {
    for (const [index, { chunks }] of shards.entries()) {
      await writeNewFile(at(staged[index]), chunks, earlier[index]?.mode ?? mode);
    }
    if (namesAreFree) for (const [index, name] of staged.entries()) await rename(at(name), at(final[index]));
    await flush(dirname(path));
    await commit(namesAreFree ? final : staged);
  } catch (error) {
    await discard(namesAreFree ? [...staged, ...final] : staged);
    throw error;
  }
  if (namesAreFree) return final;
  // The index now names the staged files, so the usual names can be taken over one by one.
  for (const [index, name] of final.entries()) {
    const [from, to] = [at(staged[index]), at(name)];
    await rm(to, { force: true });
    // Some file systems have no hard links.
    await link(from, to).catch(() => copyFile(from, to).then(() => flush(to)));
  }
  await flush(dirname(path));
  await commit(final);
  await discard(staged);
  return final;
}

/** The name of the checkpoint that a path stands for. */
async function nameOf(path: string): Promise<string> {
  return (await statusOf(path))?.isDirectory() ? join(path, MODEL_FILE) : path;
}

/** One spelling of a name, whichever way its folder was reached. */
async function canonical(path: string): Promise<string> {
  return join(await realpath(dirname(path)), basename(path));
}

/**
 * `given` is a file, an index or a folder. The earlier checkpoint of that name is replaced whether it is one file or many,
 * unless it is what the caller reads from, as `input`, under another name than `given`.
 */
export function writeCheckpoint(
  op: string,
  given: string | URL,
  shards: readonly Shard[],
  input?: string,
): Promise<void> {
  return attempt(op, `write ${show(String(given))}`, async () => {
    const target = pathOf(op, given);
    if (target.endsWith("/") || target.endsWith(sep)) await mkdir(target, { recursive: true });
    const named = await nameOf(target);
    const wantsIndex = named.endsWith(INDEX_SUFFIX);
    const path = wantsIndex ? named.slice(0, -INDEX_SUFFIX.length) : named;
    const [file, index] = await Promise.all([path, path + INDEX_SUFFIX].map(statusOf));
    if (file?.isFile() === false) throw new TensorError("FORMAT", `${op}: ${show(path)} is not a regular file`);
    const earlier = await earlierShards(op, path);
    const isSingle = shards.length === 1 && !wantsIndex;
    const mode = (file ?? (index?.isFile() ? index : undefined))?.mode;
    const source = input === undefined ? undefined : await canonical(await nameOf(input));
    if (isSingle) await replaceFile(op, path, shards[0].chunks, mode);
    const kept = new Set(isSingle ? [] : await writeShards(op, path, shards, mode));
    const leftOver = earlier.filter((name) => !kept.has(name)).map((name) => join(dirname(path), name));
    const otherForm = isSingle ? (index?.isDirectory() ? [] : [path + INDEX_SUFFIX]) : [path];
    for (const stale of isSingle ? [[...otherForm, ...leftOver]] : [otherForm, leftOver]) {
      const isSpared =
        source !== undefined &&
        source !== (await canonical(named)) &&
        (await Promise.all(stale.map(canonical))).includes(source);
      if (!isSpared) for (const name of stale) await rm(name, { force: true });
    }
  });
}
