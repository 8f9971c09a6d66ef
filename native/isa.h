// Chooses the instruction set, once for the process.
#pragma once

#include <string>
#include <vector>

#include "leaves.h"

namespace axten {

// The names of the instruction sets that this machine runs, the best last.
std::vector<std::string> supportedIsas();

// Fills `leaves` for a supported instruction set. Only the first call has any effect.
void chooseIsa(const std::string& name);

// Written by `chooseIsa` alone.
extern Leaves leaves;

// The first of the map ops, which has no leaf.
constexpr int kCopyOp = 0;

}  // namespace axten
