/** Declares a built-in operator: its signature and attributes become the checks around its kernel. */

import { show, TensorError } from "../core/errors.js";
import { scope } from "../runtime/scope.js";
import type { Tensor } from "../tensor/tensor.js";
import type { Field } from "./attributes.js";
import { fail } from "./checks.js";
import { type Attributes, type Call, registerOp } from "./registry.js";

type Fields = Readonly<Record<string, Field<unknown>>>;

/** The checked attributes of a table of fields. */
export type Values<F extends Fields> = { readonly [Name in keyof F]: ReturnType<F[Name]["read"]> };

type Input<Name> = Name extends `${string}?${string}` ? Tensor | undefined : Tensor;

type Inputs<Signature> = Signature extends `${infer Names} -> ${string}`
  ? Inputs<Names>
  : Signature extends `${infer First} ${infer Rest}`
    ? [Input<First>, ...Inputs<Rest>]
    : Signature extends `${string}*`
      ? Tensor[]
      : [Input<Signature>];

type Body<S, F extends Fields> = (inputs: Inputs<S>, attributes: Values<F>, call: Call) => Tensor | Tensor[];

/** The names of an operator's inputs and outputs, and which of them a call must give. */
class Signature {
  private readonly inputs: readonly { name: string; optional: boolean; since: number }[];
  private readonly variadic: boolean;
  private readonly mostOutputs: number;

  constructor(text: string) {
    const [inputs, outputs = "Y"] = text.split(" -> ");
    this.inputs = Array.from(inputs.matchAll(/(\w+)(\?)?(\d*)/g), ([, name, mark, since]) => ({
      name,
      optional: mark !== undefined,
      since: Number(since),
    }));
    this.variadic = inputs.endsWith("*");
    this.mostOutputs = outputs.endsWith("*") ? Infinity : outputs.split(" ").length;
  }

  check(given: readonly unknown[], { opset, outputs }: Call): void {
    const { inputs } = this;
    for (let n = 0; n < inputs.length || n < given.length; n++) {
      const input = this.variadic ? inputs[0] : inputs[n];
      if (given[n] === undefined) {
        if (input !== undefined && !input.optional) fail("RANGE", `input ${n}, ${input.name}, is missing`);
      } else if (input === undefined || input.since > opset) {
        const names = inputs.filter(({ since }) => since <= opset).map(({ name }) => name);
        fail("RANGE", `there is no input ${n} at opset ${opset}; the inputs are ${show(names)}`);
      }
    }
    if (outputs > this.mostOutputs) fail("RANGE", `it has at most ${this.mostOutputs} output(s), not ${outputs}`);
  }
}

function readAttributes(fields: Fields, given: Attributes, opset: number): Record<string, unknown> {
  const exists = (name: string): boolean => Object.hasOwn(fields, name) && (fields[name].since ?? 0) <= opset;
  for (const name in given) {
    if (exists(name) || given[name] === undefined) continue;
    const known = Object.keys(fields).filter(exists).join(", ") || "none";
    fail("UNSUPPORTED", `unknown attribute ${show(name)}; at opset ${opset} it takes ${known}`);
  }
  const values: Record<string, unknown> = {};
  for (const name in fields) values[name] = fields[name].read(name, given[name]);
  return values;
}

/** As `define`, for a body that leaves no temporaries, which spares it the cost of a scope. */
export function defineDirect<S extends string, F extends Fields>(
  opType: string,
  since: number,
  signature: S,
  fields: F,
  body: Body<S, F>,
): void {
  const checks = new Signature(signature);
  registerOp({ opType, since }, (inputs, attributes, call) => {
    try {
      checks.check(inputs, call);
      const result = body(inputs as Inputs<S>, readAttributes(fields, attributes, call.opset) as Values<F>, call);
      return Array.isArray(result) ? result : [result];
    } catch (cause) {
      if (!(cause instanceof TensorError)) throw cause;
      // The caller knows the operator, and not the step of it that failed.
      throw new TensorError(cause.code, cause.message.replace(/^(\w+: )?/, `${opType}: `), { cause });
    }
  });
}

/**
 * Adds a form of a standard operator. In a signature such as `"data axes?18 -> values indices"`, `?` marks an optional
 * input, a number after it is the opset that added the input, and `*` means any number. With no `->` there is one
 * output. The tensors that the body makes are disposed, but for the outputs that were asked for.
 */
export function define<S extends string, F extends Fields>(
  opType: string,
  since: number,
  signature: S,
  fields: F,
  body: Body<S, F>,
): void {
  defineDirect(opType, since, signature, fields, (inputs, attributes, call) =>
    scope(() => [body(inputs, attributes, call)].flat().slice(0, call.outputs)),
  );
}
