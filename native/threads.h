// The process's one thread pool.
#pragma once

#include "dtype.h"

namespace axten {

constexpr int kMaxThreads = 256;

// About the work, in elementwise additions, that is worth handing to another thread.
constexpr i64 kTaskCost = 32768;

// The threads that share a job, the caller included; 0 until it has been set. Workers start when they are first needed.
int threadCount();
void setThreadCount(int count);

// The threads that a job started here and now would get: one, from inside another job.
int availableThreads();

void runInParallel(i64 count, i64 grain, void (*body)(const void* context, i64 begin, i64 end), const void* context);

// Calls `body(begin, end)` on ranges that cover 0 to `count`, of about `grain` or more, and rethrows what any call
// throws. The ranges vary with the thread count, so no result may depend on them. If the pool is busy, the caller works
// alone.
template <class Body>
void parallelFor(i64 count, i64 grain, const Body& body) {
  if (count <= grain) return body(i64{0}, count);
  runInParallel(
      count, grain, [](const void* context, i64 begin, i64 end) { (*static_cast<const Body*>(context))(begin, end); },
      &body);
}

constexpr i64 divideUp(i64 a, i64 b) { return (a + b - 1) / b; }
constexpr i64 roundUp(i64 a, i64 multiple) { return divideUp(a, multiple) * multiple; }

// The grain for items that each cost `cost`.
constexpr i64 grainFor(double cost) { return cost >= kTaskCost ? 1 : i64(kTaskCost / cost); }

// The same, for items that can use the pool themselves. A few large ones that would not share out evenly run in turn.
inline i64 grainForBatches(i64 count, double cost) {
  const int threads = availableThreads();
  const bool uneven = count < 4 * threads && count % threads != 0;
  return uneven && cost > 8.0 * kTaskCost * threads ? count : grainFor(cost);
}

}  // namespace axten
