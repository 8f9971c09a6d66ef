/** Reading and writing files. Files are read and not mapped, for a mapped file that shrinks kills the process. */

import { randomUUID } from "node:crypto";
import { close, constants, fstat, open, read } from "node:fs";
import * as files from "node:fs/promises";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { messageOf, show, TensorError } from "../core/errors.js";
import { type ByteSource, shrankError } from "./source.js";

/** Runs file operations, and reports what the system refuses as a `TensorError`. */
async function attempt<T>(op: string, action: string, steps: () => Promise<T>): Promise<T> {
  try {
    return await steps();
  } catch (cause) {
    if (cause instanceof TensorError) throw cause;
    throw new TensorError("FORMAT", `${op}: cannot ${action}: ${messageOf(cause)}`, { cause });
  }
}

export function isPath(value: unknown): value is string | URL {
  return typeof value === "string" || value instanceof URL;
}

const closeQuietly = (descriptor: number): void => close(descriptor, () => {});
/** A checkpoint is safe to forget, as a tensor is. */
const forgotten = new FinalizationRegistry(closeQuietly);

class FileSource implements ByteSource {
  /** The reads under way, and one more until it is closed. */
  private users = 1;

  constructor(
    private readonly descriptor: number,
    readonly label: string,
    readonly size: number,
  ) {
    forgotten.register(this, descriptor, this);
  }

  async read(op: string, into: Uint8Array, position: number): Promise<void> {
    this.users++;
    try {
      for (let done = 0; done < into.length; ) {
        const { bytesRead } = await attempt(op, `read ${this.label}`, () =>
          promisify(read)(this.descriptor, into, done, into.length - done, position + done),
        );
        if (bytesRead === 0) throw shrankError(op, this.label);
        done += bytesRead;
      }
    } finally {
      this.close();
    }
  }

  close(): void {
    if (--this.users > 0) return;
    forgotten.unregister(this);
    closeQuietly(this.descriptor);
  }
}

export function openFile(op: string, path: string | URL): Promise<ByteSource> {
  const label = show(String(path));
  return attempt(op, `open ${label}`, async () => {
    // Without the second flag, opening a pipe would wait for a writer.
    const descriptor = await promisify(open)(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const status = await promisify(fstat)(descriptor);
    if (status.isFile()) return new FileSource(descriptor, label, status.size);
    closeQuietly(descriptor);
    throw new TensorError(
      "FORMAT",
      `${op}: ${label} is ${status.isDirectory() ? "a folder" : "a device or a pipe"}, not a file`,
    );
  });
}

/** Writes beside `path`, flushes, and renames, so that a failure leaves any earlier file whole. It keeps that file's mode. */
export function replaceFile(op: string, path: string | URL, chunks: Iterable<Uint8Array>): Promise<void> {
  return attempt(op, `write ${show(String(path))}`, async () => {
    const target = typeof path === "string" ? path : fileURLToPath(path);
    const earlier = await files.stat(target).catch(() => undefined);
    if (earlier?.isFile() === false) throw new TensorError("FORMAT", `${op}: ${show(target)} is not a regular file`);
    const temporary = join(dirname(target), `.${randomUUID()}.partial`);
    const file = await files.open(temporary, "wx", earlier?.mode);
    try {
      await files.writeFile(file, chunks);
      await file.sync();
      await file.close();
      await files.rename(temporary, target);
    } catch (error) {
      await file.close();
      await files.rm(temporary, { force: true });
      throw error;
    }
  });
}
