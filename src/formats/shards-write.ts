/** Puts a safetensors checkpoint at a path, in steps after each of which the earlier or the new checkpoint is whole. */

import { randomBytes } from "node:crypto";
import { copyFile, link, mkdir, rename, rm } from "node:fs/promises";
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

const stemOf = (path: string): string => basename(path).replace(/\.safetensors$/, "");

/** The files of the earlier index that are named as this checkpoint's shards are. No other file is ever removed. */
async function earlierShards(op: string, path: string): Promise<string[]> {
  const shards = await openFile(op, path + INDEX_SUFFIX)
    .then((source) => readIndex(op, source))
    .catch(() => new Map<string, unknown>());
  const stem = stemOf(path);
  const isOurs = (name: string): boolean =>
    [stem, `.${stem}`].includes(/^(.*)-\d+-of-\d+(\.[0-9a-f]+)?\.safetensors$/s.exec(name)?.[1] ?? "/");
  return [...shards.keys()].filter(isOurs);
}

/** Gives their file names. `mode` is for the files that replace none. */
async function writeShards(op: string, path: string, shards: readonly Shard[], mode?: number): Promise<string[]> {
  const at = (name: string): string => join(dirname(path), name);
  const digits = (count: number): string => String(count).padStart(5, "0");
  const stems = shards.map((_, index) => `${stemOf(path)}-${digits(index + 1)}-of-${digits(shards.length)}`);
  const tag = randomBytes(6).toString("hex");
  const final = stems.map((stem) => `${stem}.safetensors`);
  const staged = stems.map((stem) => `.${stem}.${tag}.safetensors`);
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

/**
 * `given` is a file, an index or a folder. If `mayShard`, the earlier checkpoint of that name is replaced whether it is one
 * file or many.
 */
export async function writeCheckpoint(
  op: string,
  given: string | URL,
  shards: readonly Shard[],
  mayShard: boolean,
): Promise<void> {
  const action = `write ${show(String(given))}`;
  const named = await attempt(op, action, async () => {
    const path = pathOf(op, given);
    if (path.endsWith("/") || path.endsWith(sep)) await mkdir(path, { recursive: true });
    return (await statusOf(path))?.isDirectory() ? join(path, MODEL_FILE) : path;
  });
  const wantsIndex = named.endsWith(INDEX_SUFFIX);
  if (!wantsIndex && !mayShard) return replaceFile(op, named, shards[0].chunks);
  const path = wantsIndex ? named.slice(0, -INDEX_SUFFIX.length) : named;
  if ((await statusOf(path))?.isFile() === false) {
    throw new TensorError("FORMAT", `${op}: ${show(path)} is not a regular file`);
  }
  await attempt(op, action, async () => {
    const earlier = await earlierShards(op, path);
    const isSingle = shards.length === 1 && !wantsIndex;
    const mode = (await statusOf(path))?.mode ?? (await statusOf(path + INDEX_SUFFIX))?.mode;
    if (isSingle) await replaceFile(op, path, shards[0].chunks, mode);
    const kept = new Set(isSingle ? [] : await writeShards(op, path, shards, mode));
    await rm(isSingle ? path + INDEX_SUFFIX : path, { force: true });
    for (const name of earlier) if (!kept.has(name)) await rm(join(dirname(path), name), { force: true });
  });
}
