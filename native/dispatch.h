// Runs one command, on any thread, and says how it went.
#pragma once

#include <napi.h>

#include "dtype.h"

namespace axten {

enum class Status { done, badIndex, outOfMemory, badCommand };

struct Outcome {
  Status status = Status::done;
  i64 index = 0;
  const char* reason = "";
};

Outcome execute(double* block) noexcept;

// `{ status, index, reason }`, with the status by name.
Napi::Object describe(Napi::Env env, const Outcome& outcome);

}  // namespace axten
