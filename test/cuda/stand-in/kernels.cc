// Compiles kernel text with g++, and runs it: a fiber for each thread, and the blocks in turn. The compiler's address
// instrumentation calls back here for every load and store, which is how bounds, alignment and races are checked.
#include <dlfcn.h>
#include <immintrin.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "machine.h"

extern "C" {
struct StandInIndex {
  unsigned x;
} threadIdx, blockIdx, gridDim;

// Saves the registers and the stack pointer in `from`, and resumes `to`.
void standInSwitch(void** from, void* to);
}

asm(R"(.text
.hidden standInSwitch
standInSwitch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi); mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret)");

namespace standin {

struct Kernel {
  void (*entry)(const void*);
  std::size_t argumentBytes;
  char *shared, *sharedEnd;
};

namespace {

constexpr int kWarp = 32, kMostThreads = 1024, kStackBytes = 1 << 16, kSharedLimit = 48 << 10;

enum State { kReady, kAtBarrier, kAtShuffle, kDone };

struct Fiber {
  void* stack;
  State state;
  std::uint64_t offered, received;
  int mask;
};

// Who last used a byte of shared memory, and between which barriers. Several readers are noted as -1.
struct Use {
  std::uint64_t writtenIn, readIn;
  int writer, reader;
};

const Kernel* kernel;
const void* argument;
Fiber fibers[kMostThreads];
alignas(64) char stacks[kMostThreads][kStackBytes];
void* scheduler;
Use uses[kSharedLimit];
std::uint64_t phase = 0;
std::unique_ptr<Violation> broken;

void pause(State state) {
  fibers[threadIdx.x].state = state;
  standInSwitch(&fibers[threadIdx.x].stack, scheduler);
}

void start() {
  kernel->entry(argument);
  pause(kDone);
}

void checkShared(const char* address, std::size_t bytes, bool writing) {
  require(address + bytes <= kernel->sharedEnd, CUDA_ERROR_ILLEGAL_ADDRESS,
          "an access is out of the bounds of shared memory");
  const int self = threadIdx.x;
  for (Use *use = uses + (address - kernel->shared), *end = use + bytes; use != end; use++) {
    const bool races =
        (use->writtenIn == phase && use->writer != self) || (writing && use->readIn == phase && use->reader != self);
    require(!races, CUDA_ERROR_LAUNCH_FAILED, "two threads use shared memory with no barrier between them");
    if (writing) {
      use->writtenIn = phase, use->writer = self;
    } else {
      use->reader = use->readIn == phase && use->reader != self ? -1 : self, use->readIn = phase;
    }
  }
}

void check(const char* address, std::size_t bytes, bool writing) {
  if (address >= stacks[0] && address < stacks[kMostThreads]) return;
  try {
    if (address >= kernel->shared && address < kernel->sharedEnd) return checkShared(address, bytes, writing);
    if (!isDeviceMemory(address))
      return require(address > reinterpret_cast<char*>(1 << 20), CUDA_ERROR_ILLEGAL_ADDRESS, "a null pointer is used");
    const std::size_t alignment = std::min<std::size_t>(bytes & -bytes, 16);
    require(reinterpret_cast<std::uintptr_t>(address) % alignment == 0, CUDA_ERROR_MISALIGNED_ADDRESS,
            "an access is misaligned");
    return touch(address, bytes, writing, running->stream->device);
  } catch (const Violation& violation) {
    broken = std::make_unique<Violation>(violation);
  }
  pause(kDone);
}

// Runs a warp until each thread has ended or is at a barrier.
void runWarp(Fiber* warp) {
  for (;;) {
    int shuffling = 0;
    for (Fiber* fiber = warp; fiber != warp + kWarp; fiber++) {
      threadIdx.x = fiber - fibers;
      if (fiber->state == kReady) standInSwitch(&scheduler, fiber->stack);
      if (broken) throw Violation(*std::exchange(broken, nullptr));
      shuffling += fiber->state == kAtShuffle;
    }
    if (shuffling == 0) return;
    require(shuffling == kWarp, CUDA_ERROR_LAUNCH_FAILED, "only part of a warp reaches a shuffle");
    for (int lane = 0; lane < kWarp; lane++)
      warp[lane].received = warp[lane ^ warp[lane].mask].offered, warp[lane].state = kReady;
  }
}

void runBlock(unsigned threads) {
  std::memset(kernel->shared, 0xff, kernel->sharedEnd - kernel->shared);
  for (unsigned thread = 0; thread < threads; thread++) {
    // Six saved registers and a return address, which leave the stack aligned as after a call.
    void** top = reinterpret_cast<void**>(stacks[thread] + kStackBytes) - 2;
    *top = reinterpret_cast<void*>(start);
    fibers[thread] = {top - 6, kReady};
  }
  for (unsigned waiting = threads; waiting > 0;) {
    phase++;
    for (unsigned first = 0; first < threads; first += kWarp) runWarp(fibers + first);
    waiting = 0;
    for (unsigned thread = 0; thread < threads; thread++) {
      if (fibers[thread].state == kAtBarrier) waiting++, fibers[thread].state = kReady;
    }
    require(waiting == 0 || waiting == threads, CUDA_ERROR_LAUNCH_FAILED, "only part of a block reaches a barrier");
  }
}

void replace(std::string& text, const std::string& from, const std::string& to) {
  const std::size_t at = text.find(from);
  if (at != std::string::npos) text.replace(at, from.size(), to);
}

// Applies STAND_IN_FIND and STAND_IN_REPLACE, by which tests break a kernel, and stands in for the inline PTX.
std::string forHost(std::string source) {
  if (std::getenv("STAND_IN_FIND")) replace(source, std::getenv("STAND_IN_FIND"), std::getenv("STAND_IN_REPLACE"));
  replace(source, R"(asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits)))", "wide = standInFromHalf(x.bits)");
  replace(source, R"(asm("cvt.rn.f16.f32 %0, %1;" : "=h"(to.bits) : "f"(x)))", "to.bits = standInToHalf(x)");
  return kShim + source + R"(
extern "C" { extern char __start_shared[] __attribute__((weak, visibility("hidden"))), __stop_shared[] __attribute__((weak, visibility("hidden"))); }
struct Description { void (*entry)(const void*); unsigned long argumentBytes; char *shared, *sharedEnd; };
static void enter(const void* argument) { Args args; __builtin_memcpy(&args, argument, sizeof args); kernel(args); }
extern "C" { __attribute__((visibility("default"))) Description description = {enter, sizeof(Args), __start_shared, __stop_shared}; })";
}

}  // namespace

Kernel* loadKernel(const std::string& source) {
  const std::string
      text = forHost(source),
      flags =
          "g++ -std=c++17 -O0 -w -pipe -fPIC -shared -nostdlib -fvisibility=hidden -fno-exceptions "
          "-fno-threadsafe-statics -ffp-contract=off "
          "-fsanitize=kernel-address --param asan-instrumentation-with-call-threshold=0 --param asan-stack=0 --param "
          "asan-globals=0 "
          "-fsanitize=signed-integer-overflow,shift-exponent,bounds -fsanitize-undefined-trap-on-error -x c++ - -o ";
  const char* cache = std::getenv("STAND_IN_CACHE");
  const std::string path =
      std::string(cache ? cache : "/tmp") + "/" + std::to_string(std::hash<std::string>{}(flags + text)) + ".so";
  if (access(path.c_str(), F_OK) != 0) {
    const std::string temporary = path + std::to_string(getpid()), log = temporary + ".log";
    FILE* compiler = popen((flags + "'" + temporary + "' >'" + log + "' 2>&1").c_str(), "w");
    std::fwrite(text.data(), 1, text.size(), compiler);
    pclose(compiler);
    if (std::rename(temporary.c_str(), path.c_str()) != 0)
      throw Violation{CUDA_ERROR_INVALID_IMAGE, "g++ refuses a kernel: see " + log};
    std::remove(log.c_str());
  }
  // The kernel finds this library's symbols, and the C library's, by name.
  Dl_info self;
  dladdr(reinterpret_cast<void*>(loadKernel), &self);
  dlopen(self.dli_fname, RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD | RTLD_NODELETE);
  void* library = dlopen(path.c_str(), RTLD_NOW);
  if (library == nullptr) throw Violation{CUDA_ERROR_INVALID_IMAGE, dlerror()};
  Kernel* loaded = static_cast<Kernel*>(dlsym(library, "description"));
  require(loaded->sharedEnd - loaded->shared <= kSharedLimit, CUDA_ERROR_INVALID_IMAGE,
          "static shared memory is past 48 KiB");
  return loaded;
}

std::size_t argumentBytes(const Kernel* loaded) { return loaded->argumentBytes; }

void runKernel(const Kernel* launched, unsigned blocks, unsigned threads, const void* words) {
  kernel = launched, argument = words, gridDim.x = blocks;
  // Backwards, so that nothing can lean on the order of blocks.
  for (blockIdx.x = blocks; blockIdx.x-- > 0;) runBlock(threads);
}

}  // namespace standin

using namespace standin;

extern "C" {

void __syncthreads() { pause(kAtBarrier); }

std::uint64_t standInShuffle(std::uint64_t bits, int mask) {
  Fiber& self = fibers[threadIdx.x];
  self.offered = bits, self.mask = mask;
  pause(kAtShuffle);
  return self.received;
}

float standInFromHalf(unsigned short bits) { return _cvtsh_ss(bits); }
unsigned short standInToHalf(float value) { return _cvtss_sh(value, _MM_FROUND_TO_NEAREST_INT); }

#define HOOKS(bytes)                                                                       \
  void __asan_load##bytes##_noabort(const char* address) { check(address, bytes, false); } \
  void __asan_store##bytes##_noabort(const char* address) { check(address, bytes, true); }
HOOKS(1)
HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)

    void __asan_loadN_noabort(const char* address, std::size_t bytes) {
  check(address, bytes, false);
}
void __asan_storeN_noabort(const char* address, std::size_t bytes) { check(address, bytes, true); }
void __asan_handle_no_return() {}
void __asan_before_dynamic_init(const char*) {}
void __asan_after_dynamic_init() {}
}
