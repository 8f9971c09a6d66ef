/** Parses and validates a safetensors header. Nothing is handed out until all of it has been checked. */

import { bytesFor, ELEMENT_TYPES } from "../core/dtype.js";
import { messageOf, show } from "../core/errors.js";
import { MAX_RANK, numelOf, type Shape } from "../core/shape.js";
import type { Entry } from "./checkpoint.js";
import { CODES, METADATA_KEY, PACKED_KEY } from "./safetensors-dtypes.js";

/** What is wrong with a file. The reader puts it in a `TensorError`, with the file's name. */
export class Malformed extends Error {}

type Json = Record<string, unknown>;
type Located = Omit<Entry, "source">;

export interface Header {
  /** In the order of their data. Positions count from the start of the file. */
  readonly entries: Map<string, Located>;
  readonly metadata: Record<string, string>;
}

const isObject = (value: unknown): value is Json =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const isCount = (value: unknown): value is number => Number.isInteger(value) && (value as number) >= 0;

function orRefuse<T>(problem: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw new Malformed(`${problem} (${show(messageOf(error))})`);
  }
}

/** `JSON.parse` keeps the last of two equal keys, so the valid text is scanned again for the top level's. */
function duplicateKey(json: string): string | undefined {
  const seen = new Set<string>();
  let depth = 0;
  let lastString = "";
  for (let index = 0; index < json.length; index++) {
    const character = json[index];
    if (character === '"') {
      const start = index;
      for (index++; json[index] !== '"'; index++) if (json[index] === "\\") index++;
      if (depth === 1) lastString = json.slice(start, index + 1);
    } else if (character === "{") depth++;
    else if (character === "}") depth--;
    else if (character === ":" && depth === 1) {
      const key: string = JSON.parse(lastString);
      if (seen.has(key)) return key;
      seen.add(key);
    }
  }
  return undefined;
}

function checkSizes(name: string, shape: unknown, bits: number): Shape {
  const refuse = (problem: string): never => {
    throw new Malformed(`tensor ${show(name)} has ${problem}`);
  };
  if (!Array.isArray(shape))
    return refuse(shape === undefined ? "no shape" : `a shape that is not a list: ${show(shape)}`);
  if (shape.length > MAX_RANK) refuse(`rank ${shape.length}, which is over the limit of ${MAX_RANK}`);
  if (shape.some((size) => typeof size === "number" && size < 0)) refuse(`a negative dimension in ${show(shape)}`);
  if (!shape.every(isCount)) refuse(`a dimension that is not a whole number but a string or the like: ${show(shape)}`);
  const reach = shape.reduce((total: number, size: number) => total * (size || 1), Math.max(1, bits / 8));
  if (reach > Number.MAX_SAFE_INTEGER) refuse(`shape ${show(shape)}, whose element count overflows 2^53 - 1 bytes`);
  return shape.map((size: number) => size + 0);
}

function parseEntry(name: string, fields: unknown, dataStart: number): Located {
  const refuse = (problem: string): never => {
    throw new Malformed(`tensor ${show(name)} ${problem}`);
  };
  if (!isObject(fields)) return refuse(`is described by ${show(fields)}, not by an object`);
  const [bits, dtype] = CODES.get(fields.dtype) ?? refuse(`has the unknown dtype ${show(fields.dtype)}`);
  const shape = checkSizes(name, fields.shape, bits);
  const offsets = fields.data_offsets;
  if (!Array.isArray(offsets) || offsets.length !== 2 || !offsets.every(Number.isSafeInteger)) {
    return refuse(`needs data_offsets of two integers, not ${show(offsets)}`);
  }
  const [begin, end] = offsets as [number, number];
  if (begin < 0 || end < 0) refuse(`has a negative offset in ${show(offsets)}`);
  if (end < begin) refuse(`has its end offset before its begin offset in ${show(offsets)}`);
  const needed = numelOf(shape) * (bits / 8);
  if (end - begin !== needed) {
    refuse(
      `has a byte size of ${end - begin}, which does not match its shape: ${fields.dtype}${show(shape)} takes ${needed}`,
    );
  }
  return { dtype, storedAs: String(fields.dtype), shape, position: dataStart + begin, byteLength: needed };
}

function parseMetadata(value: unknown): Record<string, string> {
  if (value === undefined || value === null) return {};
  if (!isObject(value)) throw new Malformed(`the metadata is ${show(value)}, not an object`);
  const odd = Object.entries(value).find(([, text]) => typeof text !== "string");
  if (odd !== undefined)
    throw new Malformed(`the metadata value of ${show(odd[0])} is not a string but ${show(odd[1])}`);
  return value as Record<string, string>;
}

/** The tensors must cover the data exactly. */
function checkCoverage(sorted: readonly [string, Located][], dataStart: number, fileSize: number): void {
  let end = dataStart;
  let previous = "the header";
  for (const [name, { position, byteLength }] of sorted) {
    if (position < end) throw new Malformed(`tensors overlap: ${previous} and ${show(name)}`);
    if (position > end)
      throw new Malformed(`there is a hole of ${position - end} bytes between ${previous} and ${show(name)}`);
    end += byteLength;
    previous = show(name);
  }
  if (end > fileSize) {
    throw new Malformed(`it is truncated inside the tensor data, with ${fileSize} of ${end} bytes; download it again`);
  }
  if (end < fileSize) throw new Malformed(`there are ${fileSize - end} trailing bytes left after the last tensor`);
}

/** Other tools copy metadata while they drop or change tensors, so a note that no longer fits its tensor is ignored. */
function restorePacked(entries: Map<string, Located>, note: string): void {
  const packed: unknown = orRefuse(`the metadata entry ${PACKED_KEY} is not valid JSON`, () => JSON.parse(note));
  if (!isObject(packed)) throw new Malformed(`the metadata entry ${PACKED_KEY} is not a JSON object`);
  for (const [name, fields] of Object.entries(packed)) {
    const type = isObject(fields) && ELEMENT_TYPES.find((known) => known.name === fields.dtype && known.bits < 8);
    if (!type) throw new Malformed(`the metadata entry ${PACKED_KEY} gives tensor ${show(name)} no packed dtype`);
    const shape = checkSizes(name, (fields as Json).shape, type.bits);
    const entry = entries.get(name);
    if (entry?.dtype === "uint8" && entry.byteLength === bytesFor(type, numelOf(shape))) {
      entries.set(name, { ...entry, dtype: type.name, shape });
    }
  }
}

export function parseHeader(bytes: Uint8Array, dataStart: number, fileSize: number): Header {
  const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
  const text = orRefuse("the header is not valid UTF-8", () => decoder.decode(bytes));
  const json: unknown = orRefuse("the header is not valid JSON", () => JSON.parse(text));
  if (!isObject(json)) throw new Malformed("the header is not a JSON object");
  const duplicate = duplicateKey(text);
  if (duplicate !== undefined) throw new Malformed(`the header has the duplicate tensor name ${show(duplicate)}`);
  const { [PACKED_KEY]: packed, ...metadata } = parseMetadata(json[METADATA_KEY]);
  const sorted = Object.entries(json)
    .filter(([name]) => name !== METADATA_KEY)
    .map(([name, fields]): [string, Located] => [name, parseEntry(name, fields, dataStart)])
    .sort(([, a], [, b]) => a.position - b.position || a.byteLength - b.byteLength);
  checkCoverage(sorted, dataStart, fileSize);
  const entries = new Map(sorted);
  if (packed !== undefined) restorePacked(entries, packed);
  return { entries, metadata };
}
