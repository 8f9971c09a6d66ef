// Sorting and top-k. Values become unsigned keys in the same order, and ties go by position.
#include <algorithm>
#include <cstring>
#include <utility>

#include "../scratch.h"
#include "kernels.h"
#include "row_blocks.h"

namespace axten {
namespace {

using u64 = std::uint64_t;

constexpr i64 kRadixFrom = 256;
// A heap is the quicker while k is at most this share of the row.
constexpr i64 kHeapShare = 16;

struct Entry {
  u64 key;
  i64 position;

  bool operator<(const Entry& other) const { return key != other.key ? key < other.key : position < other.position; }
};

// Every NaN gets the greatest key, and the two zeros get the same one.
template <class T, class Key>
Key keyOf(T value) {
  constexpr Key kSign = Key{1} << (sizeof(Key) * 8 - 1);
  if constexpr (std::is_integral_v<T>) {
    return Key(value) ^ (std::is_signed_v<T> ? kSign : 0);
  } else {
    Key bits;
    value += 0;
    std::memcpy(&bits, &value, sizeof bits);
    return value != value ? ~Key{0} : bits & kSign ? ~bits : bits | kSign;
  }
}

template <class T, class Key>
void fillEntries(Entry* entries, const char* row, i64 n, bool descending) {
  const Key flip = descending ? ~Key{0} : 0;
  for (i64 i = 0; i < n; i++) entries[i] = {Key(keyOf<T, Key>(reinterpret_cast<const T*>(row)[i]) ^ flip), i};
}

auto fillerFor(DType type) {
  if (type == F32) return fillEntries<float, std::uint32_t>;
  if (type == I32) return fillEntries<std::int32_t, std::uint32_t>;
  if (type == F64) return fillEntries<double, u64>;
  return type == I64 ? fillEntries<i64, u64> : fillEntries<u64, u64>;
}

// Returns whichever of the two arrays ends up sorted.
Entry* radixSort(Entry* entries, Entry* spare, i64 n, int keyBytes) {
  for (int shift = 0; shift < 8 * keyBytes; shift += 8) {
    i64 starts[256] = {};
    for (i64 i = 0; i < n; i++) starts[entries[i].key >> shift & 255]++;
    if (starts[entries[0].key >> shift & 255] == n) continue;
    for (i64 digit = 0, start = 0; digit < 256; digit++) start += std::exchange(starts[digit], start);
    for (i64 i = 0; i < n; i++) spare[starts[entries[i].key >> shift & 255]++] = entries[i];
    std::swap(entries, spare);
  }
  return entries;
}

const Entry* sortFirst(i64 k, Entry* entries, i64 n, int keyBytes) {
  if (k * kHeapShare <= n) std::partial_sort(entries, entries + k, entries + n);
  else if (n < kRadixFrom) std::sort(entries, entries + n);
  else return radixSort(entries, entries + n, n, keyBytes);
  return entries;
}

}  // namespace

void runSort(const Command& command) {
  const int along = command.rank - 2, kept = command.rank - 1;
  require(along >= 1 && command.operandCount == 3, "a sort lacks loops or operands");
  const Operand& input = command.operands[2];
  const i64 n = command.shape[along], k = command.shape[kept];
  require(k <= n && command.operands[0].type == input.type && command.operands[1].type == I64,
          "a sort's outputs do not fit");
  const DType type = kComputeType[input.type];
  const auto fill = fillerFor(type);
  const RowBlocks blocks(command, along, input.strides[along] != 1);
  blocks.share(64, [&](const auto& visit) {
    const Scratch buffer(blocks.elements() * sizeOf(type)), entries(2 * n * sizeof(Entry));
    visit([&](const Cursor& cursor, i64 first, i64 rows) {
      const Matrix values = cursor.matrix(0, along - 1, kept).from(first, 0);
      const Matrix indices = cursor.matrix(1, along - 1, kept).from(first, 0);
      const Matrix source = cursor.matrix(2, along - 1, along).from(first, 0);
      const Matrix x = withRuns(source, type, rows, n, buffer.data());
      for (i64 row = 0; row < rows; row++) {
        fill(entries.data<Entry>(), x.at(row, 0), n, command.op == 1);
        const Entry* sorted = sortFirst(k, entries.data<Entry>(), n, sizeOf(type));
        for (i64 i = 0; i < k; i++) {
          copyElement(values.at(row, i), source.at(row, sorted[i].position), sizeOf(input.type));
          *reinterpret_cast<i64*>(indices.at(row, i)) = sorted[i].position;
        }
      }
    });
  });
}

}  // namespace axten
