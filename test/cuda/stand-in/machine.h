// A strict stand-in for two GPUs, which runs the provider's real kernel text on the CPU. It is never shipped.
//
// Work is deferred until something waits for it, new memory is poisoned, and a broken rule is printed and then fails
// every later call, as an illegal access does. It cannot show races between blocks, a GPU's rounding, or speed.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace standin {

constexpr int kDevices = 2;

// A broken rule.
struct Violation {
  CUresult status;
  std::string what;
};

inline void require(bool holds, CUresult status, const char* what) {
  if (!holds) throw Violation{status, what};
}

// For each stream, how many of its operations are known to come first.
using Clock = std::map<int, std::uint64_t>;

struct Operation {
  struct Stream* stream;
  std::uint64_t number;
  Clock clock;
  std::function<void()> run;
};

struct Stream {
  int id, device;
  Clock clock;
  std::deque<Operation> waiting;
  std::uint64_t finished = 0;
};

extern thread_local int currentDevice;
// The operation that is running.
extern const Operation* running;

// Queues work, and gives the stream's clock after it.
Clock enqueue(Stream* stream, std::function<void()> run);
// Runs a stream until it has finished `number` operations.
void runUntil(Stream* stream, std::uint64_t number);
// A stream of the current context.
Stream* streamOf(CUstream handle);

// Runs an entry point under the one lock, and turns a violation into its status.
CUresult guarded(const std::function<void()>& body, bool needsContext = true);

void* allocate(int device, std::size_t bytes);
// Ends the allocation's claim on the device's room at once; its memory stays until `release`.
void retire(void* start);
void release(void* start);
bool isDeviceMemory(const void* address);
// Checks that the running operation may touch a range: that it is inside one live allocation of `device`, and that
// every conflicting use on another stream was ordered before it.
void touch(const void* start, std::size_t bytes, bool writing, int device);

struct Kernel;
Kernel* loadKernel(const std::string& source);
std::size_t argumentBytes(const Kernel*);
void runKernel(const Kernel*, unsigned blocks, unsigned threads, const void* argument);

}  // namespace standin
