#pragma once

#include <cstdint>
#include <string_view>

namespace tilewright {

/// Element types. Tensors and shared tiles keep the 4-bit ones two to a byte, the first in the low half.
/// The 6-bit ones exist only as operands of matrix instructions.
enum class DType : std::uint8_t {
  Bool,
  Int4,
  UInt4,
  Int8,
  UInt8,
  Int16,
  UInt16,
  Int32,
  UInt32,
  Int64,
  UInt64,
  Float8E4M3,
  Float8E5M2,
  Float8E4M3Fnuz,
  Float8E5M2Fnuz,
  Float16,
  BFloat16,
  TFloat32,
  Float32,
  Float64,
  Float4E2M1,
  Float6E2M3,
  Float6E3M2,
  /// A power of two from 2^-127 to 2^127, or NaN: the scale of a block of elements.
  Float8E8M0,
};

/// NumPy's and ml_dtypes' spelling, such as "float8_e4m3fn".
std::string_view name_of(DType type);

/// Accepts `name_of`'s spellings and short ones such as "bf16". Throws ArgumentError otherwise.
DType parse_dtype(std::string_view name);

/// Bits of storage: 8 for Bool, 32 for TFloat32.
int bits_of(DType type);

}  // namespace tilewright
