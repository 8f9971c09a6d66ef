/**
 * The products that cuBLAS does not take. All have operands `out, a, b, bias`, where the bias may be an immediate;
 * `outer` is the batches and `inner` is m, n and k.
 */

import type { Template } from "./kernel.js";

/** The most rows of `a` in a thin product. */
export const THIN_ROWS = 4;
/** The packs of columns that a block of `SCALED_ROWS` takes: enough to read whole sectors. */
export const COLUMN_PACKS = 2;
export const TILE = 16;

const SHARED = `
typedef Compute<S0> T;
constexpr int kRows = ${THIN_ROWS}, N = kVectorBytes / sizeof(S2);

template <class Sum> inline void finish(const Args& args, const Offsets& at, I row, I column, Sum sum) {
  const S3 bias = loadInput<1, S3>(args, 3, row * STRIDE(3, 0) + column * STRIDE(3, 1), 1, 1).at[0];
  *POINTER(0, at.of[0] + row * STRIDE(0, 0) + column * STRIDE(0, 1)) = narrow<S0>(sum + Sum(widen(bias)));
}`;

/** A few rows, and `b` lying along k: a warp takes each column. */
export const DOTS: Template = {
  name: "dots",
  text: () => `${SHARED}
KERNEL {
  const int lane = threadIdx.x % kWarp;
  FOR_TASKS(task, int64(blockIdx.x) * (kThreads / kWarp) + threadIdx.x / kWarp, args.outer.count * SIZE(1), kThreads / kWarp) {
    const Offsets at = locate(args.outer, I(task) / SIZE(1));
    const I column = I(task) % SIZE(1);
    T sums[kRows] = {};
    _Pragma("unroll 2") for (I start = lane * N; start < SIZE(2); start += kWarp * N) {
      const I count = SIZE(2) - start;
      const Pack<S2, N> weights = loadPack<N>(POINTER(2, at.of[2] + column * STRIDE(2, 1) + start), 1, count);
      UNROLL for (int row = 0; row < kRows; row++) {
        if (row >= SIZE(0)) continue;
        const Pack<S1, N> x = loadPack<N>(POINTER(1, at.of[1] + row * STRIDE(1, 0) + start * STRIDE(1, 2)), STRIDE(1, 2), count);
        T part = 0;
        UNROLL for (int i = 0; i < N; i++) if (i < count) part += widen(x.at[i]) * widen(weights.at[i]);
        sums[row] += part;
      }
    }
    UNROLL for (int row = 0; row < kRows; row++) {
      if (row >= SIZE(0)) continue;
      const T sum = acrossTeam<T>(sums[row], kWarp, nullptr, Plus());
      if (lane == 0) finish(args, at, row, column, sum);
    }
  }
}`,
};

/** A few rows, and `b` lying along n: a block takes a strip of columns, and its threads share out k. */
export const SCALED_ROWS: Template = {
  name: "scaledRows",
  text: () => `${SHARED}
constexpr int kPacks = ${COLUMN_PACKS}, kStrip = kPacks * N, kWarps = kThreads / kWarp;
KERNEL {
  __shared__ T room[kWarps][kRows][kStrip];
  const I strips = (SIZE(1) + kStrip - 1) / kStrip;
  const int pack = threadIdx.x % kPacks;
  FOR_TASKS(task, blockIdx.x, args.outer.count * strips, 1) {
    const Offsets at = locate(args.outer, I(task) / strips);
    const I first = I(task) % strips * kStrip, column = first + pack * N;
    T sums[kRows][N] = {};
    _Pragma("unroll 2") for (I k = threadIdx.x / kPacks; k < SIZE(2) && column < SIZE(1); k += kThreads / kPacks) {
      const Pack<S2, N> weights = loadPack<N>(POINTER(2, at.of[2] + k * STRIDE(2, 2) + column), 1, SIZE(1) - column);
      UNROLL for (int row = 0; row < kRows; row++) {
        if (row >= SIZE(0)) continue;
        const T x = widen(*POINTER(1, at.of[1] + row * STRIDE(1, 0) + k * STRIDE(1, 2)));
        UNROLL for (int i = 0; i < N; i++) sums[row][i] += x * widen(weights.at[i]);
      }
    }
    UNROLL for (int row = 0; row < kRows; row++) {
      if (row >= SIZE(0)) continue;
      UNROLL for (int i = 0; i < N; i++) {
        T sum = sums[row][i];
        UNROLL for (int mask = kWarp / 2; mask >= kPacks; mask /= 2) sum += acrossWarp(sum, mask);
        if (threadIdx.x % kWarp < kPacks) room[threadIdx.x / kWarp][row][pack * N + i] = sum;
      }
    }
    __syncthreads();
    const int row = threadIdx.x / kStrip, place = threadIdx.x % kStrip;
    if (row < SIZE(0) && first + place < SIZE(1)) {
      T sum = 0;
      UNROLL for (int warp = 0; warp < kWarps; warp++) sum += room[warp][row][place];
      finish(args, at, row, first + place, sum);
    }
    __syncthreads();
  }
}`,
};

/** Any types and any strides, through square tiles in shared memory. */
export const TILED: Template = {
  name: "tiledProduct",
  text: () => `${SHARED}
// Integers are multiplied unsigned, so that they wrap.
typedef Pick<isFloat<T>, T, Unsigned<T>>::type W;
typedef Pick<isFloat<T>, double, W>::type A;
constexpr int kTile = ${TILE};
KERNEL {
  __shared__ W left[kTile][kTile], right[kTile][kTile];
  const int x = threadIdx.x % kTile, y = threadIdx.x / kTile;
  const I down = (SIZE(0) + kTile - 1) / kTile, across = (SIZE(1) + kTile - 1) / kTile;
  FOR_TASKS(task, blockIdx.x, args.outer.count * down * across, 1) {
    const Offsets at = locate(args.outer, I(task) / across / down);
    const I row = I(task) / across % down * kTile + y, column = I(task) % across * kTile + x;
    A sum = 0;
    for (I k = 0; k < SIZE(2); k += kTile) {
      left[y][x] = row < SIZE(0) && k + x < SIZE(2) ? W(widen(*POINTER(1, at.of[1] + row * STRIDE(1, 0) + (k + x) * STRIDE(1, 2)))) : W(0);
      right[y][x] = column < SIZE(1) && k + y < SIZE(2) ? W(widen(*POINTER(2, at.of[2] + column * STRIDE(2, 1) + (k + y) * STRIDE(2, 2)))) : W(0);
      __syncthreads();
      W part = 0;
      UNROLL for (int i = 0; i < kTile; i++) part += left[y][i] * right[i][x];
      sum += part;
      __syncthreads();
    }
    if (row < SIZE(0) && column < SIZE(1)) finish(args, at, row, column, sum);
  }
}`,
};
