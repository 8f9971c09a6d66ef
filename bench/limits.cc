// Prints the machine's float32 FMA peak and its read bandwidth, per second, on the given number of threads. It shares
// no code with the kernels that it is the yardstick for.
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

typedef float Vector __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));

constexpr int kChains = 12, kTries = 9;
constexpr long kSteps = 10'000'000, kBytes = 1 << 29;

volatile float sink, source = 1;

void multiply(int) {
  const Vector factor = source * 0.5f - Vector{};
  Vector chains[kChains];
  for (int c = 0; c < kChains; c++) chains[c] = factor + float(c);
  for (long step = 0; step < kSteps; step++) {
    _Pragma("GCC unroll 16") for (Vector& chain : chains) chain = chain * factor + factor;
  }
  for (const Vector& chain : chains) sink = chain[0];
}

template <int Streams>
void read(const Vector* data, long count) {
  constexpr long kAhead = 2048 / sizeof(Vector);
  Vector sums[Streams] = {};
  for (long i = 0; i < count / Streams; i++) {
    for (int s = 0; s < Streams; s++) {
      __builtin_prefetch(data + s * (count / Streams) + i + kAhead);
      sums[s] += data[s * (count / Streams) + i];
    }
  }
  for (const Vector& sum : sums) sink = sum[0];
}

// The median, as for the rows that are compared with it.
template <class Work>
double secondsOf(int threads, Work work) {
  std::vector<double> times;
  for (int attempt = 0; attempt < kTries; attempt++) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> team;
    for (int thread = 0; thread < threads; thread++) team.emplace_back(work, thread);
    for (std::thread& member : team) member.join();
    times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  return times[kTries / 2];
}

int main(int, char** arguments) {
  const int threads = std::atoi(arguments[1]);
  auto* data = static_cast<Vector*>(mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
#ifdef MADV_HUGEPAGE
  madvise(data, kBytes, MADV_HUGEPAGE);
#endif
  std::memset(data, 1, kBytes);
  // Not a power of two, or the streams would share sets of the cache.
  const long share = kBytes / sizeof(Vector) / threads - 1000;
  const double reading = std::min(secondsOf(threads, [&](int t) { read<1>(data + t * share, share); }),
                                  secondsOf(threads, [&](int t) { read<4>(data + t * share, share); }));
  const double flops = 2.0 * threads * kSteps * kChains * (sizeof(Vector) / sizeof(float));
  std::printf("{\"flops\": %g, \"bytes\": %g}\n", flops / secondsOf(threads, multiply), kBytes / reading);
}
