// Working memory for a kernel, from a stack that each thread keeps.
#pragma once

#include "dtype.h"

namespace axten {

// Aligned for any vector, with any contents. Throws std::bad_alloc. Only for local variables, which end in reverse
// order.
class Scratch {
 public:
  explicit Scratch(i64 bytes);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  template <class T = char>
  T* data() const {
    return reinterpret_cast<T*>(data_);
  }

 private:
  char* data_;
  i64 bytes_;
  bool onStack_;
};

}  // namespace axten
