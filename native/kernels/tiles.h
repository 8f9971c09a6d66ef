// Cuts the last two loops of an elementwise command into tiles, and shares them among threads. An operand whose tile is
// one run of the wanted type is used where it lies; any other goes through a buffer that stays in the first cache.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "../threads.h"
#include "cursor.h"

namespace axten {

// With no buffer to fit, a tile need only be small enough to share out.
constexpr i64 kUnbufferedElements = 4096;

struct Tile {
  const Cursor& cursor;
  int rowLoop;
  i64 row, column, rows, columns;

  i64 elements() const { return rows * columns; }
  Matrix of(int operand) const { return cursor.matrix(operand, rowLoop, rowLoop + 1).from(row, column); }
};

// An input's buffer. It remembers what it holds, so a broadcast operand is gathered once and not once a tile.
class TileReader {
 public:
  const char* read(const Tile& tile, int operand, DType type, char* buffer) {
    const Matrix in = tile.of(operand);
    if (in.isRun(type, tile.rows, tile.columns)) return in.data;
    if (source_ != in.data || rows_ < tile.rows || columns_ != tile.columns) {
      copyMatrix(Matrix::dense(buffer, type, tile.columns), in, tile.rows, tile.columns);
      source_ = in.data, rows_ = tile.rows, columns_ = tile.columns;
    }
    return buffer;
  }

 private:
  const char* source_ = nullptr;
  i64 rows_ = 0, columns_ = 0;
};

class Tiling {
 public:
  // A tile has at most `elements`; one that is part of a single row may have `rowElements`. Rows shorter than
  // `longRow` are taken several to a tile.
  Tiling(const Command& command, i64 elements, i64 rowElements, i64 longRow = 64)
      : command_(command),
        rowLoop_(command.rank - 2),
        columns_(command.shape[rowLoop_ + 1]),
        rows_(rowLoop_ < 0 ? 1 : command.shape[rowLoop_]) {
    bool transposed = false;
    for (int n = 0; n < command.operandCount && rows_ > 1; n++) {
      const i64* strides = command.operands[n].strides + rowLoop_;
      transposed |= std::abs(strides[1]) > 1 && strides[0] == 1;
    }
    const i64 side = elements >= 4096 ? 64 : 32;
    width_ = std::min(columns_, transposed ? elements / std::min(rows_, side) : rowElements);
    height_ = transposed || columns_ < longRow ? std::min(rows_, elements / width_) : 1;
  }

  // Calls `task(visit)` on each thread's share. There, `visit(body)` calls `body(tile)` for each tile.
  template <class Task>
  void share(double costPerElement, const Task& task) const {
    const i64 across = divideUp(columns_, width_), down = divideUp(rows_, height_);
    const i64 grain = grainFor(costPerElement * double(height_ * width_));
    parallelFor(command_.count(0, rowLoop_) * down * across, grain, [&](i64 begin, i64 end) {
      task([&](const auto& body) {
        Cursor cursor(command_, 0, rowLoop_, begin / across / down);
        i64 row = begin / across % down * height_, column = begin % across * width_;
        for (i64 tile = begin; tile < end; tile++) {
          body(
              Tile{cursor, rowLoop_, row, column, std::min(height_, rows_ - row), std::min(width_, columns_ - column)});
          if ((column += width_) < columns_) continue;
          column = 0;
          if ((row += height_) < rows_) continue;
          row = 0;
          cursor.next();
        }
      });
    });
  }

 private:
  const Command& command_;
  const int rowLoop_;
  const i64 columns_, rows_;
  i64 width_, height_;
};

}  // namespace axten
