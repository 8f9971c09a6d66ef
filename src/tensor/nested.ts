/** Turns nested JavaScript arrays into a shape and stored elements. */

import { requireAttached } from "../core/arguments.js";
import { type ElementType, TYPES, type TypedArray, typeOfArray } from "../core/dtype.js";
import { makeArray, show, TensorError } from "../core/errors.js";
import { MAX_RANK, numelOf, type Shape } from "../core/shape.js";
import { isScalar, valueAs } from "../ops/constant.js";

const OP = "tensor";

function isList(value: unknown): value is ArrayLike<unknown> {
  return Array.isArray(value) || typeOfArray(value) !== undefined;
}

/** The dtype that a JavaScript value gives when none is named. */
export function defaultType(value: unknown): ElementType {
  return typeof value === "bigint" ? TYPES.int64 : typeof value === "boolean" ? TYPES.bool : TYPES.float32;
}

/** The shape and default dtype, going by the first entry at each depth. Rows that are typed arrays give their dtype. */
export function survey(data: unknown): { shape: Shape; type: ElementType; first: unknown } {
  const shape: number[] = [];
  let first = data;
  let type: ElementType | undefined;
  while (isList(first)) {
    if (shape.push(first.length) > MAX_RANK) {
      throw new TensorError("SHAPE", `${OP}: the arrays nest deeper than the limit of ${MAX_RANK}`);
    }
    type = typeOfArray(first);
    first = first[0];
  }
  if (!isScalar(first) && !shape.includes(0)) {
    const wanted = "a number, bigint or boolean, nested arrays of them, a typed array or a TensorLike";
    throw new TensorError("DTYPE", `${OP}: expected ${wanted}, and found ${show(first)}`);
  }
  return { shape, type: type ?? defaultType(first), first };
}

/**
 * The values in row-major order, each rounded or range-checked for `type`, in the typed array that holds that type's
 * values. With `only`, every value must be of that JavaScript type.
 */
export function flattenNested(data: unknown, shape: Shape, type: ElementType, only: string | undefined): TypedArray {
  const values = makeArray(OP, `shape ${show(shape)}`, () => new TYPES[type.readAs].Stored(numelOf(shape)));
  const slots: Record<number, number | bigint> = values;
  const wide = type.kind !== "float" && type.bits === 64;
  const takesNumbers = type.kind === "float" && type.bits >= 32 && (only ?? "number") === "number";
  let count = 0;
  const convert = (value: unknown): number | bigint => {
    if (isList(value)) throw ragged(shape, value);
    if (only !== undefined && isScalar(value) && typeof value !== only) {
      throw new TensorError("DTYPE", `${OP}: ${show(value)} is among ${only}s; name the dtype with { dtype }`);
    }
    return wide ? valueAs(OP, type, value) : Number(valueAs(OP, type, value));
  };
  const visit = (value: unknown, axis: number): void => {
    if (axis === shape.length) {
      slots[count++] = takesNumbers && typeof value === "number" ? value : convert(value);
    } else {
      if (!isList(value) || value.length !== shape[axis]) throw ragged(shape, value);
      if (shape[axis] === 0 && ArrayBuffer.isView(value)) requireAttached(OP, value);
      if (only !== undefined && (typeOfArray(value) ?? type) !== type) {
        throw new TensorError(
          "DTYPE",
          `${OP}: ${show(value)} is among rows of ${type.name}; name the dtype with { dtype }`,
        );
      }
      for (let index = 0; index < shape[axis]; index++) visit(value[index], axis + 1);
    }
  };
  visit(data, 0);
  return values;
}

function ragged(shape: Shape, value: unknown): TensorError {
  const problem = `the first entries give the shape ${show(shape)}, which ${show(value)} does not fit`;
  return new TensorError("SHAPE", `${OP}: the nested arrays are ragged: ${problem}`);
}
