// A strided matrix of any type, and the one copy by which every kernel widens, gathers, packs and narrows.
#pragma once

#include <cstring>

#include "../dtype.h"

namespace axten {

struct Matrix {
  char* data;
  DType type;
  i64 rowStride, columnStride;

  static Matrix dense(void* data, DType type, i64 columns) { return {static_cast<char*>(data), type, columns, 1}; }

  char* at(i64 row, i64 column) const { return data + (row * rowStride + column * columnStride) * sizeOf(type); }
  Matrix from(i64 row, i64 column) const { return {at(row, column), type, rowStride, columnStride}; }
  Matrix transposed() const { return {data, type, columnStride, rowStride}; }

  // Whether each row is a run of `wanted`.
  bool hasRuns(DType wanted, i64 columns) const { return type == wanted && (columnStride == 1 || columns == 1); }
  // Whether the whole is one run of `wanted`.
  bool isRun(DType wanted, i64 rows, i64 columns) const {
    return hasRuns(wanted, columns) && (rows == 1 || rowStride == columns);
  }
};

inline void copyElement(char* to, const char* from, int size) {
  if (size == 4) std::memcpy(to, from, 4);
  else if (size == 8) std::memcpy(to, from, 8);
  else if (size == 2) std::memcpy(to, from, 2);
  else *to = *from;
}

// Casts if the types differ, and keeps every bit if they do not. The two must be the same or apart.
void copyMatrix(const Matrix& to, const Matrix& from, i64 rows, i64 columns);

// `source` with rows that are runs of `type`: itself if it has them, or else a dense copy in `buffer`.
inline Matrix withRuns(const Matrix& source, DType type, i64 rows, i64 columns, void* buffer) {
  if (source.hasRuns(type, columns)) return source;
  const Matrix copy = Matrix::dense(buffer, type, columns);
  copyMatrix(copy, source, rows, columns);
  return copy;
}

}  // namespace axten
