// Batches of matrix products.
#include "../threads.h"
#include "cursor.h"
#include "kernels.h"
#include "product.h"

namespace axten {

void multiply(const Product& product) {
  if (!multiplyThin(product)) multiplyPacked(product);
}

void runMatmul(const Command& command) {
  const int m = command.rank - 3, n = m + 1, k = m + 2;
  require(m >= 1 && command.operandCount >= 3, "a product lacks loops or operands");
  const auto productAt = [&](const Cursor& cursor) -> Product {
    const Matrix bias = command.operandCount > 3 ? cursor.matrix(3, -1, n) : Matrix{};
    return {cursor.matrix(0, m, n), cursor.matrix(1, m, k), cursor.matrix(2, k, n), bias,
            command.shape[m],       command.shape[n],       command.shape[k]};
  };
  const i64 batches = command.count(0, m);
  const double cost = productAt(Cursor(command, 0, 0, 0)).cost();
  parallelFor(batches, grainForBatches(batches, cost), [&](i64 begin, i64 end) {
    Cursor cursor(command, 0, m, begin);
    for (i64 batch = begin; batch < end; batch++, cursor.next()) multiply(productAt(cursor));
  });
}

}  // namespace axten
