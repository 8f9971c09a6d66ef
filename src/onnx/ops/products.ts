/** Matrix products and the determinant. */

import { scope } from "../../runtime/scope.js";
import { ones } from "../../tensor/create.js";
import { where } from "../../tensor/functions.js";
import type { Tensor } from "../../tensor/tensor.js";
import { flag, float } from "../attributes.js";
import { atLeastRank, ofKind, shaped, within } from "../checks.js";
import { define, defineDirect } from "../define.js";
import { iota, wide, widely } from "../steps.js";

defineDirect("MatMul", 1, "A B", {}, ([a, b]) => a.matmul(b));

const GEMM = { alpha: float(1), beta: float(1), transA: flag(false), transB: flag(false) };

define("Gemm", 7, "A B C?", GEMM, ([a, b, c], { alpha, beta, transA, transB }) => {
  const matrix = (name: string, x: Tensor, turned: boolean): Tensor =>
    shaped(name, x, ["rows", "columns"]).transpose(0, turned ? 1 : 0);
  const scaled = (x: Tensor, factor: number): Tensor => (factor === 1 ? x : x.mul(factor));
  const [left, right] = [wide(matrix("A", ofKind("numeric", a, b, c), transA)), matrix("B", b, transB)];
  const product = scaled(left.matmul(right), alpha);
  if (c !== undefined && beta !== 0) product.add(scaled(wide(within("C", c, product.shape)), beta), { out: product });
  return product.cast(a.dtype);
});

/** One step of elimination with partial pivoting: the signed pivots, and the smaller matrices that remain. */
function eliminate(x: Tensor): [pivots: Tensor, rest: Tensor] {
  const best = x.select(-1, 0).abs().argmax(-1, { keepDims: true }).unsqueeze(-1);
  const top = x.slice(-2, 0, 1);
  const pivotRow = x.gather(-2, best.expand(top.shape));
  const others = where(
    iota(x, x.shape[x.ndim - 1])
      .unsqueeze(1)
      .eq(best),
    top,
    x,
  ).slice(-2, 1);
  const pivot = pivotRow.slice(-1, 0, 1);
  const factors = others.slice(-1, 0, 1).div(where(pivot.eq(0), 1, pivot));
  const rest = others.slice(-1, 1).sub(factors.mul(pivotRow.slice(-1, 1)));
  return [where(best.eq(0), pivot, pivot.neg()).squeeze([-2, -1]), rest];
}

define("Det", 11, "X", {}, ([x]) => {
  const size = atLeastRank("X", x, 2)[x.ndim - 1];
  return widely(shaped("X", x, [...x.shape.slice(0, -2), size, size]), (given) => {
    const work = given.clone();
    const product: Tensor = ones(x.shape.slice(0, -2), { dtype: given.dtype, device: x.device });
    for (let done = 0; done < size && product.numel > 0; done++) {
      scope(() => {
        const corner = (from: number): Tensor => work.slice(-2, from).slice(-1, from);
        const [pivots, rest] = eliminate(corner(done));
        product.mul(pivots, { out: product });
        corner(done + 1).copyFrom(rest);
      });
    }
    return product;
  });
});
