// Casts between any two types that take a byte or more. float4 is taken as one code a byte.
#pragma once

#include "../dtype.h"

namespace axten {

// The two runs must not overlap.
void castRun(void* to, DType toType, const void* from, DType fromType, i64 n);

}  // namespace axten
