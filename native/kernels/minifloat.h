// The floating-point types of eight bits and fewer, to and from float32, one code a byte.
#pragma once

#include "../dtype.h"

namespace axten {

void decodeMinifloats(float* to, const std::uint8_t* from, DType type, i64 n);
void encodeMinifloats(std::uint8_t* to, DType type, const float* from, i64 n);

}  // namespace axten
