#include "numeric/dtype.h"

#include <array>
#include <utility>

#include "support/diagnostics.h"

namespace tilewright {
namespace {

using enum DType;
using Kind = DTypeInfo::Kind;

// In the enum's order.
constexpr auto kDTypes = std::to_array<DTypeInfo>({
    {Bool, "bool", "bool", Kind::Bool, 8},
    {Int4, "int4", "i4", Kind::Signed, 4},
    {UInt4, "uint4", "u4", Kind::Unsigned, 4},
    {Int8, "int8", "i8", Kind::Signed, 8},
    {UInt8, "uint8", "u8", Kind::Unsigned, 8},
    {Int16, "int16", "i16", Kind::Signed, 16},
    {UInt16, "uint16", "u16", Kind::Unsigned, 16},
    {Int32, "int32", "i32", Kind::Signed, 32},
    {UInt32, "uint32", "u32", Kind::Unsigned, 32},
    {Int64, "int64", "i64", Kind::Signed, 64},
    {UInt64, "uint64", "u64", Kind::Unsigned, 64},
    {Float8E4M3, "float8_e4m3fn", "e4m3", Kind::Float, 8, 4, 3, 7, Specials::FiniteWithNan},
    {Float8E5M2, "float8_e5m2", "e5m2", Kind::Float, 8, 5, 2, 15},
    {Float8E4M3Fnuz, "float8_e4m3fnuz", "e4m3fnuz", Kind::Float, 8, 4, 3, 8, Specials::FiniteUnsignedZero},
    {Float8E5M2Fnuz, "float8_e5m2fnuz", "e5m2fnuz", Kind::Float, 8, 5, 2, 16, Specials::FiniteUnsignedZero},
    {Float16, "float16", "f16", Kind::Float, 16, 5, 10, 15},
    {BFloat16, "bfloat16", "bf16", Kind::Float, 16, 8, 7, 127},
    {TFloat32, "tfloat32", "tf32", Kind::Float, 32, 8, 10, 127},
    {Float32, "float32", "f32", Kind::Float, 32, 8, 23, 127},
    {Float64, "float64", "f64", Kind::Float, 64, 11, 52, 1023},
    {Float4E2M1, "float4_e2m1fn", "e2m1", Kind::Float, 4, 2, 1, 1, Specials::Finite},
    {Float6E2M3, "float6_e2m3fn", "e2m3", Kind::Float, 6, 2, 3, 1, Specials::Finite},
    {Float6E3M2, "float6_e3m2fn", "e3m2", Kind::Float, 6, 3, 2, 3, Specials::Finite},
    {Float8E8M0, "float8_e8m0fnu", "e8m0", Kind::Float, 8, 8, 0, 127, Specials::PowerOfTwo},
});

constexpr auto kAliases = std::to_array<std::pair<std::string_view, DType>>({
    {"float", Float32},
    {"half", Float16},
    {"double", Float64},
    {"int", Int32},
    {"fp16", Float16},
    {"fp32", Float32},
    {"fp8", Float8E4M3},
    {"fp4", Float4E2M1},
    {"float8_e4m3", Float8E4M3},
});

}  // namespace

std::span<const DTypeInfo> all_dtypes() { return kDTypes; }
const DTypeInfo& info_of(DType type) { return kDTypes.at(static_cast<size_t>(type)); }
std::string_view name_of(DType type) { return info_of(type).name; }
int bits_of(DType type) { return info_of(type).bits; }

DType parse_dtype(std::string_view name) {
  for (const DTypeInfo& info : kDTypes) {
    if (name == info.name || name == info.short_name) return info.type;
  }
  for (const auto& [alias, type] : kAliases) {
    if (name == alias) return type;
  }
  std::string known;
  for (const DTypeInfo& info : kDTypes) known += fmt::format("{}{}", known.empty() ? "" : ", ", info.name);
  fail<ArgumentError>("unknown element type '{}'; the types are {}", name, known);
}

}  // namespace tilewright
