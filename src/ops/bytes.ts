/** Raw bytes in and out of a view, and between devices, through the memory contract alone. */

import { TYPES } from "../core/dtype.js";
import { inPieces, MAX_SPAN, RELAY_BYTES } from "../runtime/host-memory.js";
import { resolveDevice } from "../runtime/registry.js";
import { allocate, View } from "./view.js";

const piece = (array: ArrayBufferView, done: number, length: number): Uint8Array =>
  new Uint8Array(array.buffer, array.byteOffset + done, length);

/** Copies `bytes` into a view's storage, `skip` bytes after its first element. */
export function writeBytes(to: View, bytes: ArrayBufferView, skip = 0): void {
  inPieces(bytes.byteLength, MAX_SPAN, (done, length) =>
    to.device.memory.write(to.storage.handle, to.byteOffset + skip + done, piece(bytes, done, length)),
  );
}

/** Fills `into` from a view's storage, `skip` bytes after its first element. */
export function readBytes(from: View, into: ArrayBufferView, skip = 0): void {
  inPieces(into.byteLength, MAX_SPAN, (done, length) =>
    from.device.memory.read(from.storage.handle, from.byteOffset + skip + done, piece(into, done, length)),
  );
}

/** Copies the whole extent of `from` to the start of `to`, whatever devices they are on. */
export function moveBytes(to: View, from: View): void {
  const { byteExtent } = from;
  if (byteExtent === 0) return;
  if (
    to.device.memory.copyFromPeer?.(to.storage.handle, to.byteOffset, from.storage.handle, from.byteOffset, byteExtent)
  )
    return;
  const source = from.storage.hostMemory;
  const target = to.storage.hostMemory;
  inPieces(byteExtent, source || target ? MAX_SPAN : RELAY_BYTES, (done, length) => {
    const bytes =
      source?.bytes(from.byteOffset + done, length, false) ??
      target?.bytes(to.byteOffset + done, length) ??
      new Uint8Array(length);
    if (source === undefined) readBytes(from, bytes, done);
    if (source !== undefined || target === undefined) writeBytes(to, bytes, done);
  });
}

/** A copy on the cpu of a view's whole extent, gaps too, with the same axes. */
export function mirror(op: string, x: View): View {
  const { storage } = allocate(op, resolveDevice(op), TYPES.uint8, [x.byteExtent]);
  const copy = new View(storage, 0, x.type, x.shape, x.strides);
  moveBytes(copy, x);
  return copy;
}
