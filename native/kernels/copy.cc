// A copy or a cast, of any strides.
#include "kernels.h"
#include "streaming.h"
#include "tiles.h"

namespace axten {
namespace {

// Memory serves this many runs at once at full speed.
constexpr i64 kRuns = 8;

// For a copy whose third last loop goes on along the source's rows, as between tiles and rows. A few rows are followed
// to their ends before the next few, so the source is read in order.
void streamAlongRows(const Command& command) {
  constexpr i64 kLead = 512;
  const int along = command.rank - 3;
  const i64 pieces = command.shape[along], rows = command.shape[along + 1], columns = command.shape[along + 2];
  const i64 bands = divideUp(rows, kRuns);
  parallelFor(command.count(0, along) * bands, grainFor(double(kRuns * pieces * columns)), [&](i64 begin, i64 end) {
    for (i64 band = begin; band < end; band++) {
      Cursor cursor(command, 0, along + 1, band / bands * pieces);
      const i64 row = band % bands * kRuns;
      const auto part = [&](int n) { return cursor.matrix(n, along + 1, along + 2).from(row, 0); };
      for (i64 piece = 0; piece < pieces; piece++, cursor.next())
        streamMatrix(part(0), part(1), std::min(kRuns, rows - row), columns, kLead);
    }
    endStreaming();
  });
}

bool goesAlongRows(const Command& command) {
  constexpr i64 kShortest = 32, kLongest = 1024;
  const int last = command.rank - 1;
  const i64 *strides = command.operands[1].strides, columns = command.shape[last];
  return last >= 2 && strides[last] == 1 && strides[last - 2] == columns && columns >= kShortest && columns < kLongest;
}

}  // namespace

void runCopy(const Command& command) {
  if (kBits[command.operands[0].type] < 8 || kBits[command.operands[1].type] < 8) return copyPacked(command);
  const bool streams = outgrowsCaches(command);
  if (streams && goesAlongRows(command)) return streamAlongRows(command);
  Tiling(command, kUnbufferedElements, kUnbufferedElements, kUnbufferedElements).share(1, [&](const auto& visit) {
    visit([&](const Tile& tile) {
      const Matrix to = tile.of(0), from = tile.of(1);
      if (!streams) return copyMatrix(to, from, tile.rows, tile.columns);
      streamMatrix(to, from, tile.rows, tile.columns, tile.rows > 1 ? kRuns * from.rowStride * sizeOf(from.type) : 0);
    });
    if (streams) endStreaming();
  });
}

}  // namespace axten
