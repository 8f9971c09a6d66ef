#include "threads.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

namespace axten {
namespace {

// A worker waits this long for the next op before it sleeps, so an idle process uses no processor.
constexpr auto kSpinTime = std::chrono::microseconds(400);
constexpr int kSpinsPerYield = 64;
// More tasks than this for each thread balance no better.
constexpr i64 kTasksPerThread = 16;

thread_local bool insideJob = false;

// One turn of a wait. Yielding now and then lets other processes have the core.
void relax(int turn) {
  if (turn % kSpinsPerYield == 0) return std::this_thread::yield();
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

// Each thread starts on its own run of tasks, which keeps its memory in order and in its cache from op to op. It then
// takes from the others' runs, so nobody waits for a thread that is asleep or has lost its core.
class Pool {
 public:
  std::atomic<int> size{0};

  void resize(int threads) {
    size = threads;
    wakeAll();
  }

  bool tryRun(i64 count, i64 grain, void (*body)(const void*, i64, i64), const void* context) {
    std::unique_lock<std::mutex> owner(ownerMutex_, std::try_to_lock);
    if (!owner) return false;
    const int threads = size.load(std::memory_order_relaxed);
    const i64 tasks = std::min(divideUp(count, grain), threads * kTasksPerThread);
    job_ = {body, context, count, tasks, int(std::min<i64>(threads, tasks))};
    startWorkers(job_.runs - 1);
    for (int run = 0; run < job_.runs; run++) runs_[run].next.store(firstTask(run), std::memory_order_relaxed);
    open();
    work(0);
    close();
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    return true;
  }

 private:
  // `state_` holds the job's number, whether it may still be joined, and how many workers are in it.
  static constexpr std::uint64_t kOpen = 1 << 16, kNextJob = kOpen << 1, kWorkers = kOpen - 1;

  struct Job {
    void (*body)(const void*, i64, i64);
    const void* context;
    i64 count, tasks;
    int runs;
  };

  struct alignas(128) Run {
    std::atomic<i64> next;
  };

  i64 firstTask(int run) const { return job_.tasks * run / job_.runs; }
  i64 firstItem(i64 task) const { return job_.count / job_.tasks * task + std::min(task, job_.count % job_.tasks); }

  void startWorkers(int wanted) {
    try {
      for (; workers_ < wanted; workers_++) std::thread(&Pool::serve, this, workers_ + 1).detach();
    } catch (const std::system_error&) {
      // The threads that there are take the missing ones' runs.
    }
  }

  void open() {
    state_.fetch_add(kNextJob | kOpen);
    if (sleepers_.load() > 0) wakeAll();
  }

  // Taking the lock orders this after the last look of any worker that is about to sleep.
  void wakeAll() {
    std::unique_lock<std::mutex>(sleepMutex_).unlock();
    wake_.notify_all();
  }

  void close() {
    state_.fetch_and(~kOpen);
    for (int turn = 1; state_.load(std::memory_order_acquire) & kWorkers; turn++) relax(turn);
  }

  void work(int self) {
    insideJob = true;
    try {
      for (int step = 0; step < job_.runs; step++) {
        const int run = (self + step) % job_.runs;
        const i64 end = firstTask(run + 1);
        for (i64 task; (task = runs_[run].next.fetch_add(1, std::memory_order_relaxed)) < end;) {
          job_.body(job_.context, firstItem(task), firstItem(task + 1));
        }
      }
    } catch (...) {
      std::lock_guard<std::mutex> lock(sleepMutex_);
      failure_ = std::current_exception();
    }
    insideJob = false;
  }

  // Returns the state once its job is newer than `seen`.
  std::uint64_t awaitJob(int self, std::uint64_t seen) {
    std::uint64_t state;
    const auto arrived = [&] { return (state = state_.load()) / kNextJob != seen && self < size.load(); };
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    for (int turn = 1; !arrived(); turn++) {
      relax(turn);
      if (turn % kSpinsPerYield != 0 || std::chrono::steady_clock::now() < deadline) continue;
      std::unique_lock<std::mutex> lock(sleepMutex_);
      // A worker that a smaller pool has no use for is not counted, so that it does not make every job ring the bell.
      const int counted = self < size.load();
      sleepers_ += counted;
      if (!arrived()) wake_.wait(lock);
      sleepers_ -= counted;
    }
    return state;
  }

  void serve(int self) {
    for (std::uint64_t seen = 0;;) {
      std::uint64_t state = awaitJob(self, seen);
      while ((state & kOpen) && !state_.compare_exchange_weak(state, state + 1)) {
      }
      seen = state / kNextJob;
      if (!(state & kOpen)) continue;
      if (self < job_.runs) work(self);
      state_.fetch_sub(1, std::memory_order_release);
    }
  }

  std::mutex ownerMutex_, sleepMutex_;
  std::condition_variable wake_;
  int workers_ = 0;
  std::exception_ptr failure_;
  std::atomic<int> sleepers_{0};
  alignas(128) std::atomic<std::uint64_t> state_{0};
  Job job_{};
  Run runs_[kMaxThreads];
};

// Never destroyed: its threads outlive static destructors.
Pool& pool() {
  static Pool& instance = *new Pool;
  return instance;
}

}  // namespace

int threadCount() { return pool().size.load(std::memory_order_relaxed); }

void setThreadCount(int count) { pool().resize(std::clamp(count, 1, kMaxThreads)); }

int availableThreads() { return insideJob ? 1 : std::max(1, threadCount()); }

void runInParallel(i64 count, i64 grain, void (*body)(const void*, i64, i64), const void* context) {
  if (availableThreads() == 1 || !pool().tryRun(count, grain, body, context)) body(context, 0, count);
}

}  // namespace axten
