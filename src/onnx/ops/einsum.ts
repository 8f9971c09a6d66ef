/** Einsum, as sums and matrix products from left to right. */

import { show } from "../../core/errors.js";
import { numelOf } from "../../core/shape.js";
import type { Tensor } from "../../tensor/tensor.js";
import { required, text } from "../attributes.js";
import { fail, OP, ofKind, raw } from "../checks.js";
import { define } from "../define.js";
import { onView, range, wide } from "../steps.js";

/** A tensor with a label for each axis. The axes of an ellipsis are labelled by their distance from its end. */
interface Term {
  readonly values: Tensor;
  readonly labels: readonly string[];
}

const SUBSCRIPTS = /^[a-zA-Z]*(\.\.\.)?[a-zA-Z]*$/;

function labelsOf(subscripts: string, hidden: number): string[] {
  const [before, after] = subscripts.split("...");
  return after === undefined ? [...before] : [...before, ...range(0, hidden).map(String).reverse(), ...after];
}

/** A label that repeats takes the diagonal. */
function termOf(subscripts: string, x: Tensor): Term {
  const all = labelsOf(subscripts, Math.max(0, x.ndim - subscripts.replace("...", "").length));
  if (all.length !== x.ndim || all.some((label, axis) => x.shape[axis] !== x.shape[all.indexOf(label)])) {
    fail("SHAPE", `the subscripts ${show(subscripts)} do not fit ${raw(x)}`);
  }
  const labels = [...new Set(all)];
  const shape = labels.map((label) => x.shape[all.indexOf(label)]);
  const strides = labels.map((label) =>
    x.strides.reduce((sum, step, axis) => (all[axis] === label ? sum + step : sum), 0),
  );
  return { values: onView(x, (view) => view.arranged(OP, shape, strides)), labels };
}

/** Sums over the labels that are not in `needed`. */
function keepOnly({ values, labels }: Term, needed: readonly string[]): Term {
  const axes = range(0, labels.length).filter((axis) => !needed.includes(labels[axis]));
  const summed = axes.length === 0 ? values : values.sum(axes).cast(values.dtype);
  return { values: summed, labels: labels.filter((label) => needed.includes(label)) };
}

const inOrder = ({ values, labels }: Term, order: readonly string[]): Tensor =>
  values.permute(order.map((label) => labels.indexOf(label)));

function contract(left: Term, right: Term, needed: readonly string[], sizes: ReadonlyMap<string, number>): Term {
  const [a, b] = [keepOnly(left, [...needed, ...right.labels]), keepOnly(right, [...needed, ...left.labels])];
  const shapeOf = (labels: readonly string[]): number[] => labels.map((label) => sizes.get(label) ?? 1);
  const shared = a.labels.filter((label) => b.labels.includes(label));
  const batch = shared.filter((label) => needed.includes(label));
  const inner = shared.filter((label) => !needed.includes(label));
  const [rows, columns] = [a, b].map(({ labels }) => labels.filter((label) => !shared.includes(label)));
  const grouped = (term: Term, ...groups: string[][]): Tensor =>
    inOrder(term, groups.flat())
      .expand(shapeOf(groups.flat()))
      .reshape(groups.map((group) => numelOf(shapeOf(group))));
  const labels = [...batch, ...rows, ...columns];
  const product = grouped(a, batch, rows, inner).matmul(grouped(b, batch, inner, columns));
  return { values: product.reshape(shapeOf(labels)), labels };
}

/** The size of each label. A size of 1 is broadcast. */
function sizesOf(terms: readonly Term[]): Map<string, number> {
  const sizes = new Map<string, number>();
  for (const { values, labels } of terms) {
    for (const [axis, label] of labels.entries()) {
      const [size, known = 1] = [values.shape[axis], sizes.get(label)];
      if (known === 1) sizes.set(label, size);
      else if (size !== 1 && size !== known) fail("SHAPE", `axis ${axis} of ${raw(values)} must have size ${known}`);
    }
  }
  return sizes;
}

define("Einsum", 12, "Inputs*", { equation: required(text()) }, (inputs, { equation }) => {
  const { dtype } = ofKind("numeric", inputs[0], ...inputs);
  const [left, ...right] = equation.replaceAll(" ", "").split("->");
  const parts = left.split(",");
  const refuse = (): never => fail("FORMAT", `${show(equation)} is not an equation for ${inputs.length} input(s)`);
  if (parts.length !== inputs.length || right.length > 1) refuse();
  if (![...parts, ...right].every((part) => SUBSCRIPTS.test(part))) refuse();
  const terms = parts.map((part, n) => termOf(part, wide(inputs[n])));
  const sizes = sizesOf(terms);
  const once = [...left].filter((letter) => sizes.has(letter) && left.indexOf(letter) === left.lastIndexOf(letter));
  const hidden = [...sizes.keys()].filter((label) => /\d/.test(label)).length;
  const wanted = labelsOf(right[0] ?? `...${once.sort().join("")}`, hidden);
  if (wanted.some((label, n) => !sizes.has(label) || wanted.indexOf(label) !== n)) refuse();
  const result = terms.reduce((done, term, n) =>
    contract(done, term, [...wanted, ...terms.slice(n + 1).flatMap(({ labels }) => labels)], sizes),
  );
  return inOrder(keepOnly(result, wanted), wanted).cast(dtype);
});
