/** The base of `Tensor`: its hold on a view, its lifetime and its description. The classes above it add the ops. */

import { checkOptions } from "../core/arguments.js";
import { assembleDesc, type TensorDesc } from "../core/desc.js";
import type { DType } from "../core/dtype.js";
import { messageOf, show, TensorError } from "../core/errors.js";
import type { Shape, Strides } from "../core/shape.js";
import { View } from "../ops/view.js";
import { enterScope, exempt } from "../runtime/scope.js";
import { formatView } from "./print.js";
import type { Tensor } from "./tensor.js";
import type { Known, OutOptions } from "./types.js";

/**
 * The view behind an argument that must be a live tensor.
 * @internal
 */
export let viewOf: (op: string, tensor: unknown) => View;

/**
 * The view behind an argument if it is a tensor, or else the argument.
 * @internal
 */
export let viewOrValue: (op: string, value: unknown) => unknown;

/**
 * A new handle on a view that has the axes of `source`, which keeps its layout label.
 * @internal
 */
export let converted: <D extends DType>(source: TensorHandle<DType>, view: View) => Tensor<D>;

/** @internal */
export let isDisposed: (tensor: TensorHandle<DType>) => boolean;

let Handle: typeof Tensor;

/**
 * The classes that `Tensor` extends cannot import it, so it names itself here.
 * @internal
 */
export function makeHandlesWith(kind: typeof Tensor): void {
  Handle = kind;
}

/** @internal */
export function handleOn<D extends DType>(view: View, desc?: TensorDesc): Tensor<D> {
  return new Handle<D>(view, desc);
}

/** @internal */
export function optionalView(op: string, tensor: unknown): View | undefined {
  return tensor === undefined ? undefined : viewOf(op, tensor);
}

const OUT = ["out"] as const;

/**
 * The tensor in an `{ out }` argument.
 * @internal
 */
export function outOf<T>(op: string, options: { out?: T } | undefined): T | undefined {
  return options === undefined ? undefined : checkOptions(op, options, OUT).out;
}

/**
 * Runs an op that takes `{ out }`, and gives that tensor or a new one.
 * @internal
 */
export function writing<D extends DType>(
  op: string,
  tensor: unknown,
  options: OutOptions<D> | undefined,
  run: (x: View, out: View | undefined) => View,
): Tensor<D> {
  const out = outOf(op, options);
  const result = run(viewOf(op, tensor), optionalView(op, out));
  return out ?? handleOn(result);
}

/** The helpers of the classes above it are functions, for a `#` method would add a hidden field to every tensor. */
export abstract class TensorHandle<D extends DType> {
  #view: View | undefined;
  #desc: TensorDesc | undefined;
  #shape: Shape | undefined;

  static {
    viewOf = (op, tensor) => {
      if (typeof tensor !== "object" || tensor === null || !(#view in tensor)) {
        throw new TensorError("DTYPE", `${op}: expected a Tensor, not ${show(tensor)}; make one with tensor()`);
      }
      if (tensor.#view !== undefined) return tensor.#view;
      throw new TensorError("DISPOSED", `${op}: the tensor was disposed; to outlive a scope, return it or keep() it`);
    };
    viewOrValue = (op, value) =>
      typeof value === "object" && value !== null && #view in value ? viewOf(op, value) : value;
    converted = (source, view) => {
      const layout = source.#desc?.layout ?? "general";
      if (layout === "general") return handleOn(view);
      return handleOn(view, assembleDesc(view.type.name, view.shape, view.strides, layout));
    };
    isDisposed = (tensor) => tensor.#view === undefined;
  }

  /** @internal */
  constructor(view: View, desc?: TensorDesc) {
    if (!(view instanceof View)) {
      throw new TensorError("UNSUPPORTED", "new Tensor: make tensors with tensor(), zeros(), wrap() and the like");
    }
    this.#view = view;
    this.#desc = desc;
    view.storage.retain();
    enterScope(this);
  }

  /** Its dtype, shape, strides and layout label. */
  get desc(): TensorDesc {
    const { type, shape, strides } = viewOf("desc", this);
    this.#desc ??= assembleDesc(type.name, shape, strides, "general");
    return this.#desc;
  }

  /** The element type. */
  get dtype(): Known<D> {
    return viewOf("dtype", this).type.name as Known<D>;
  }

  /** The size of each axis. */
  get shape(): Shape {
    const { shape } = viewOf("shape", this);
    this.#shape ??= Object.freeze(shape.slice());
    return this.#shape;
  }

  /** The step of each axis, in elements. */
  get strides(): Strides {
    return this.desc.strides;
  }

  /** The device's canonical name, such as `"cpu"` or `"js:0"`. */
  get device(): string {
    return viewOf("device", this).device.name;
  }

  /** The N of a device `"name:N"`; 0 on the cpu. */
  get deviceIndex(): number {
    return viewOf("deviceIndex", this).device.index;
  }

  /** The number of axes. */
  get ndim(): number {
    return viewOf("ndim", this).shape.length;
  }

  /** The number of elements. */
  get numel(): number {
    return viewOf("numel", this).numel;
  }

  /** The bytes that its elements take, not counting gaps. */
  get byteLength(): number {
    return viewOf("byteLength", this).byteLength;
  }

  /** Whether the elements lie in row-major order with no gaps. */
  get isContiguous(): boolean {
    return viewOf("isContiguous", this).contiguous;
  }

  /** Whether it has no axes. */
  get isScalar(): boolean {
    return this.ndim === 0;
  }

  /** Lets go of the storage, which returns to the pool once no tensor views it. Disposing twice is harmless. */
  dispose(): void {
    const view = this.#view;
    this.#view = undefined;
    view?.storage.release();
  }

  /** Disposes it at the end of a `using` block. */
  [Symbol.dispose](): void {
    this.dispose();
  }

  /** Exempts it from every `scope`, and returns it. */
  keep(): this {
    viewOf("keep", this);
    exempt(this);
    return this;
  }

  /** The values as NumPy prints them, summarised when there are many. */
  toString(): string {
    return this.#view === undefined ? "Tensor(disposed)" : formatView(this.#view);
  }

  /**
   * Logging a tensor whose values cannot be read gives the reason, and does not throw.
   * @internal
   */
  [Symbol.for("nodejs.util.inspect.custom")](): string {
    try {
      return this.toString();
    } catch (error) {
      return `Tensor(unreadable: ${messageOf(error)})`;
    }
  }
}
