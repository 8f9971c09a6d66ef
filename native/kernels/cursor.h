// Steps through some of a command's loops in row-major order.
#pragma once

#include "../command.h"
#include "matrix.h"

namespace axten {

class Cursor {
 public:
  // At the given position of loops `from` to `to - 1`.
  Cursor(const Command& command, int from, int to, i64 position) : command_(command), from_(from), to_(to) {
    for (int n = 0; n < command.operandCount; n++) offsets_[n] = 0;
    for (int loop = to - 1; loop >= from; loop--) {
      index_[loop] = 0;
      move(loop, position % command.shape[loop]);
      position /= command.shape[loop];
    }
  }

  void next() {
    for (int loop = to_ - 1; loop >= from_; loop--) {
      if (index_[loop] + 1 < command_.shape[loop]) return move(loop, 1);
      move(loop, -index_[loop]);
    }
  }

  // In bytes, from the operand's first element.
  i64 offset(int operand) const { return offsets_[operand] * sizeOf(command_.operands[operand].type); }

  char* data(int operand) const { return command_.operands[operand].data + offset(operand); }

  // The operand from here, along two other loops. A loop of -1 does not move it.
  Matrix matrix(int operand, int rowLoop, int columnLoop) const {
    const Operand& source = command_.operands[operand];
    return {data(operand), source.type, rowLoop < 0 ? 0 : source.strides[rowLoop], source.strides[columnLoop]};
  }

 private:
  void move(int loop, i64 steps) {
    index_[loop] += steps;
    for (int n = 0; n < command_.operandCount; n++) offsets_[n] += steps * command_.operands[n].strides[loop];
  }

  const Command& command_;
  const int from_, to_;
  i64 index_[kMaxLoops];
  i64 offsets_[kMaxOperands];
};

}  // namespace axten
