// Shares out the rows of a command in blocks, so that rows which lie across memory are gathered several at a time.
#pragma once

#include <algorithm>

#include "../threads.h"
#include "cursor.h"

namespace axten {

class RowBlocks {
 public:
  // The rows are the positions of the loops before `alongLoop`. `across` says that they are not runs in memory.
  RowBlocks(const Command& command, int alongLoop, bool across)
      : command_(command), rowLoop_(alongLoop - 1), length_(command.shape[alongLoop]), rows_(command.shape[rowLoop_]) {
    constexpr i64 kBlockElements = 2048, kLineElements = 16, kMostElements = 1 << 18;
    const i64 fewest = across ? std::clamp<i64>(kMostElements / length_, 1, kLineElements) : 1;
    height_ = std::min(rows_, std::max(fewest, kBlockElements / length_));
  }

  // The most elements in a block.
  i64 elements() const { return height_ * length_; }

  // Calls `task(visit)` on each thread's share. There, `visit(body)` calls `body(cursor, firstRow, rows)` for each
  // block.
  template <class Task>
  void share(double costPerElement, const Task& task) const {
    const i64 blocksDown = divideUp(rows_, height_);
    parallelFor(command_.count(0, rowLoop_) * blocksDown, grainFor(costPerElement * double(elements())),
                [&](i64 begin, i64 end) {
                  task([&](const auto& body) {
                    Cursor cursor(command_, 0, rowLoop_, begin / blocksDown);
                    for (i64 block = begin, row = begin % blocksDown * height_; block < end; block++) {
                      body(cursor, row, std::min(height_, rows_ - row));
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
  const i64 length_, rows_;
  i64 height_;
};

}  // namespace axten
