#include "dispatch.h"

#include <new>

#include "kernels/kernels.h"

namespace axten {

// In the order of `Family`.
constexpr void (*kKernels[])(const Command&) = {runMap,   runReduce,    runRows,     runSort, runMatmul,
                                                runIndex, runAttention, runGenerate, runFused};

Outcome execute(double* block) noexcept {
  try {
    Command command;
    decodeCommand(block, command);
    kKernels[int(command.family)](command);
    return {};
  } catch (const BadIndex& error) {
    return {Status::badIndex, error.index};
  } catch (const std::bad_alloc&) {
    return {Status::outOfMemory};
  } catch (const BadCommand& error) {
    return {Status::badCommand, 0, error.reason};
  }
}

Napi::Object describe(Napi::Env env, const Outcome& outcome) {
  constexpr const char* kNames[] = {"done", "badIndex", "outOfMemory", "badCommand"};
  Napi::Object description = Napi::Object::New(env);
  description["status"] = kNames[int(outcome.status)];
  description["index"] = Napi::BigInt::New(env, outcome.index);
  description["reason"] = outcome.reason;
  return description;
}

}  // namespace axten
