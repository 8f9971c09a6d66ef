// Writes an output that is too large for the caches straight to memory, which saves reading each line of it first.
#pragma once

#include <algorithm>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "../command.h"
#include "matrix.h"

namespace axten {

// Whether a command's output would not stay in the caches, and is not read as well.
inline bool outgrowsCaches(const Command& command) {
  // About what one core can keep there. The size that the system reports is that of the whole socket.
  constexpr i64 kCachedBytes = 32 << 20;
  const Operand& out = command.operands[0];
  return command.count(0, command.rank) * sizeOf(out.type) >= kCachedBytes &&
         std::none_of(command.operands + 1, command.operands + command.operandCount,
                      [&](const Operand& in) { return in.data == out.data; });
}

#ifdef __SSE2__
// As `copyMatrix`. Other threads see the result after `endStreaming`.
inline void streamMatrix(const Matrix& to, const Matrix& from, i64 rows, i64 columns) {
  constexpr i64 kStore = 16, kLine = 64, kRowsAhead = 8;
  const i64 bytes = columns * sizeOf(to.type), step = rows > 1 ? to.rowStride * sizeOf(to.type) : bytes;
  // A line that is left partly written costs far more than it saves.
  const i64 grain = step == bytes ? kStore : kLine;
  if (!to.hasRuns(to.type, columns) || !from.hasRuns(to.type, columns) ||
      (reinterpret_cast<std::uintptr_t>(to.data) | bytes | step) % grain != 0) {
    return copyMatrix(to, from, rows, columns);
  }
  const i64 fromStep = from.rowStride * sizeOf(to.type), ahead = rows > 1 ? kRowsAhead * fromStep : 0;
  for (i64 r = 0; r < rows; r++) {
    char* target = to.data + r * step;
    const char* source = from.data + r * fromStep;
    if (ahead)
      for (i64 i = 0; i < bytes; i += kLine) __builtin_prefetch(source + ahead + i);
    _Pragma("GCC unroll 4") for (i64 i = 0; i < bytes; i += kStore) {
      _mm_stream_ps(reinterpret_cast<float*>(target + i), _mm_loadu_ps(reinterpret_cast<const float*>(source + i)));
    }
  }
}

inline void endStreaming() { _mm_sfence(); }
#else
inline void streamMatrix(const Matrix& to, const Matrix& from, i64 rows, i64 columns) {
  copyMatrix(to, from, rows, columns);
}
inline void endStreaming() {}
#endif

}  // namespace axten
