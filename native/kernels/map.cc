// Elementwise ops. The last two loops are cut into tiles. An operand whose tile is one run of the compute type is used
// where it lies; any other goes through a buffer that stays in the first cache.
#include <algorithm>
#include <cstdlib>

#include "../isa.h"
#include "../threads.h"
#include "cursor.h"
#include "kernels.h"

namespace axten {
namespace {

constexpr i64 kBufferElements = 1024;
// With no buffer to fit, a tile need only be small enough to share out.
constexpr i64 kUnbufferedElements = 4096;
// Rows shorter than this are taken several to a tile.
constexpr i64 kLongRow = 64;
constexpr i64 kSquareSide = 32;

class TiledMap {
 public:
  explicit TiledMap(const Command& command)
      : command_(command),
        op_(leaves.mapOps[command.op]),
        columnLoop_(command.rank - 1),
        rowLoop_(command.rank - 2),
        columns_(command.shape[columnLoop_]),
        rows_(rowLoop_ < 0 ? 1 : command.shape[rowLoop_]),
        computeType_(kComputeType[command.operands[1].type]),
        resultType_(op_.predicate ? Bool : computeType_),
        leaf_(op_.byType[computeType_]) {
    require(leaf_ != nullptr || isCopy(), "the op does not take this type");
  }

  void run() {
    if (!isCopy() && command_.rank == 1 && columns_ <= kBufferElements) {
      Buffers buffers;
      return runTile(Cursor(command_, 0, 0, 0), 0, 0, 1, columns_, buffers);
    }
    chooseTile();
    const i64 tiles = command_.count(0, rowLoop_) * tilesDown_ * tilesAcross_;
    parallelFor(tiles, grainFor(double(height_ * width_ * op_.cost)),
                [this](i64 begin, i64 end) { runTiles(begin, end); });
  }

 private:
  // An input's buffer remembers what it holds, so a broadcast operand is gathered once and not once a tile.
  struct Buffers {
    alignas(64) char data[kMaxOperands][kBufferElements * 8];
    struct {
      const char* source = nullptr;
      i64 rows = 0, columns = 0;
    } held[kMaxOperands];
  };

  bool isCopy() const { return command_.op == kCopyOp; }

  void chooseTile() {
    bool buffered = false, transposed = false;
    for (int n = 0; n < command_.operandCount; n++) {
      const Operand& operand = command_.operands[n];
      const i64 step = operand.strides[columnLoop_];
      buffered |= !isCopy() && (step != 1 || operand.type != (n == 0 ? resultType_ : computeType_));
      transposed |= rows_ > 1 && std::abs(step) > 1 && operand.strides[rowLoop_] == 1;
    }
    const bool takesRows = isCopy() || transposed || columns_ < kLongRow;
    const i64 elements = isCopy() || !(buffered || takesRows) ? kUnbufferedElements : kBufferElements;
    width_ = std::min(columns_,
                      transposed ? elements / std::min(rows_, isCopy() ? 2 * kSquareSide : kSquareSide) : elements);
    height_ = takesRows ? std::min(rows_, elements / width_) : 1;
    tilesAcross_ = divideUp(columns_, width_);
    tilesDown_ = divideUp(rows_, height_);
  }

  void runTiles(i64 begin, i64 end) const {
    Buffers buffers;
    Cursor cursor(command_, 0, rowLoop_, begin / tilesAcross_ / tilesDown_);
    i64 row = begin / tilesAcross_ % tilesDown_ * height_, column = begin % tilesAcross_ * width_;
    for (i64 tile = begin; tile < end; tile++) {
      runTile(cursor, row, column, std::min(height_, rows_ - row), std::min(width_, columns_ - column), buffers);
      if ((column += width_) < columns_) continue;
      column = 0;
      if ((row += height_) < rows_) continue;
      row = 0;
      cursor.next();
    }
  }

  void runTile(const Cursor& cursor, i64 row, i64 column, i64 rows, i64 columns, Buffers& buffers) const {
    const auto tileOf = [&](int n) { return cursor.matrix(n, rowLoop_, columnLoop_).from(row, column); };
    const Matrix out = tileOf(0);
    if (isCopy()) return copyMatrix(out, tileOf(1), rows, columns);
    const void* inputs[kMaxInputs];
    for (int n = 1; n < command_.operandCount; n++) {
      const Matrix in = tileOf(n);
      auto& held = buffers.held[n];
      const bool inPlace = in.isRun(computeType_, rows, columns);
      inputs[n - 1] = inPlace ? in.data : buffers.data[n];
      if (inPlace || (held.source == in.data && held.rows >= rows && held.columns == columns)) continue;
      copyMatrix(Matrix::dense(buffers.data[n], computeType_, columns), in, rows, columns);
      held = {in.data, rows, columns};
    }
    if (out.isRun(resultType_, rows, columns)) return leaf_(out.data, inputs, rows * columns);
    leaf_(buffers.data[0], inputs, rows * columns);
    copyMatrix(out, Matrix::dense(buffers.data[0], resultType_, columns), rows, columns);
  }

  const Command& command_;
  const MapOp& op_;
  const int columnLoop_, rowLoop_;
  const i64 columns_, rows_;
  const DType computeType_, resultType_;
  const MapLeaf leaf_;
  i64 width_, height_, tilesAcross_, tilesDown_;
};

}  // namespace

void runMap(const Command& command) {
  require(command.op < leaves.mapOpCount && command.operandCount == leaves.mapOps[command.op].arity + 1, "unknown op");
  if (kBits[command.operands[0].type] < 8 || kBits[command.operands[1].type] < 8) return copyPacked(command);
  TiledMap(command).run();
}

}  // namespace axten
