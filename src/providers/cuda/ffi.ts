/** Binds a shared library's functions with koffi, which is loaded only now. */

import { createRequire } from "node:module";
import type * as Koffi from "koffi";
import { TensorError } from "../../core/errors.js";
import { EARLIER_NAMES, FFI_TYPES, type Kind, type Signatures } from "./bindings.js";

export type Library = Koffi.LibraryHandle;

type Argument<K> = K extends "buffer"
  ? ArrayBufferView
  : K extends "text"
    ? string
    : K extends "texts"
      ? string[]
      : number;

type Functions<S extends Signatures, Result> = {
  readonly [Name in keyof S]: S[Name] extends infer Kinds extends readonly Kind[]
    ? (...args: { -readonly [I in keyof Kinds]: Argument<Kinds[I]> }) => Result
    : never;
};

/** Calls are synchronous: koffi's asynchronous ones hop between threads, and a CUDA context belongs to one. */
export interface Bound<S extends Signatures> {
  /** These throw `DRIVER`, with the status's name. */
  readonly call: Functions<S, void>;
  /** These return the status. */
  readonly attempt: Functions<S, number>;
  check(name: string, status: number): void;
}

let loaded: typeof Koffi | undefined;

export function koffi(): typeof Koffi {
  loaded ??= createRequire(__filename)("koffi") as typeof Koffi;
  return loaded;
}

type Untyped = (...args: unknown[]) => number;

function bindOne(library: Library, name: string, kinds: readonly Kind[]): Untyped {
  const types = kinds.map((kind) => FFI_TYPES[kind]);
  try {
    return library.func(name, "int", types);
  } catch (error) {
    if (name in EARLIER_NAMES) return library.func(EARLIER_NAMES[name], "int", types);
    throw error;
  }
}

export function bind<S extends Signatures>(
  library: Library,
  signatures: S,
  nameOf: (status: number) => string,
): Bound<S> {
  const check = (name: string, status: number): void => {
    if (status !== 0) throw new TensorError("DRIVER", `${name} failed with ${nameOf(status)}`);
  };
  const raw = Object.entries(signatures).map(([name, kinds]) => [name, bindOne(library, name, kinds)] as const);
  const checked = raw.map(([name, fn]) => [name, (...args: unknown[]) => check(name, fn(...args))]);
  return { call: Object.fromEntries(checked), attempt: Object.fromEntries(raw), check } as Bound<S>;
}

const WORD = new BigUint64Array(1);

/** What a function writes through a pointer: an integer that is not negative, an address or a handle. */
export function received(fill: (slot: BigUint64Array) => void): number {
  WORD[0] = 0n;
  fill(WORD);
  const value = Number(WORD[0]);
  if (Number.isSafeInteger(value)) return value;
  throw new TensorError("DRIVER", `CUDA gave the address 0x${WORD[0].toString(16)}, which is past 2^53`);
}

/** Memory that JavaScript does not own, not copied. */
export function bytesAt(address: number, length: number): Uint8Array {
  return new Uint8Array(koffi().view(BigInt(address), length));
}
