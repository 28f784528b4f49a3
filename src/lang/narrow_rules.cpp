#include "lang/narrow_rules.h"

#include <fmt/ranges.h>

#include "ir/gemm_layouts.h"
#include "ir/nibbles.h"
#include "ir/printer.h"
#include "numeric/dot.h"
#include "support/diagnostics.h"

namespace tilewright::lang {
namespace {

bool is_odd(const Expr& size) { return ir::as_integer(size).value_or(0) % 2 != 0; }

void check_scale(const ir::Region& scale, int64_t rows, int64_t k, SourceLocation where) {
  const ir::BufferNode& buffer = *scale.buffer;
  if (buffer.dtype != DType::Float8E8M0 && buffer.dtype != DType::UInt8) {
    fail_at<CompileError>(where, "scales are float8_e8m0fnu, or uint8 with the same bits, but '{}' is {}",
                          buffer.name, name_of(buffer.dtype));
  }
  if (buffer.space == ir::Space::Local) {
    fail_at<CompileError>(where, "scales belong to the block, but '{}' is private to each thread; use a tile",
                          buffer.name);
  }
  const std::vector<int64_t>& extents = scale.extents;
  const bool fits = extents.size() >= 2 && extents.end()[-2] == rows &&
                    product(extents) == rows * extents.back() &&
                    k % (extents.back() * numeric::kScaleBlock) == 0;
  if (!fits) {
    fail_at<CompileError>(
        where,
        "the scales '{0}' are {1}, but must have {2} rows, and a column for each {3} of K = "
        "{4}, or for each multiple of {3}",
        buffer.name, extents, rows, numeric::kScaleBlock, k);
  }
}

}  // namespace

void check_element_width(const ir::BufferNode& buffer) {
  const std::string_view type = name_of(buffer.dtype);
  if (bits_of(buffer.dtype) == 6) {
    fail_at<CompileError>(buffer.where, "'{}' cannot hold {}, which only `isa` takes; use an fp8 type",
                          buffer.name, type);
  }
  if (!is_sub_byte(buffer.dtype) || (buffer.space != ir::Space::Global && buffer.space != ir::Space::Shared))
    return;
  const int packed = ir::packed_axis(buffer);
  bool is_whole = packed >= 0 && !is_odd(buffer.shape[packed]);
  for (int axis = 0; axis < std::ssize(buffer.strides); ++axis)
    is_whole = is_whole && (axis == packed || !is_odd(buffer.strides[axis]));
  if (is_whole) return;
  fail_at<CompileError>(buffer.where,
                        "{} is kept two to a byte, so '{}' needs a contiguous axis of even length and even "
                        "strides on the others, but has shape {}{}",
                        type, buffer.name, ir::to_text(buffer.shape),
                        buffer.strides.empty() ? "" : " and strides " + ir::to_text(buffer.strides));
}

void check_scales(const ir::Gemm& gemm, SourceLocation where) {
  if (!gemm.a_scale.buffer && !gemm.b_scale.buffer) return;
  ensure(gemm.a_scale.buffer && gemm.b_scale.buffer, "a gemm has scales for both operands or for neither");
  for (const ir::Buffer& operand : {gemm.a.buffer, gemm.b.buffer}) {
    if (is_fp8(operand->dtype) || operand->dtype == DType::Float4E2M1) continue;
    fail_at<CompileError>(where, "a block-scaled gemm takes fp8 or float4_e2m1fn operands, but '{}' is {}",
                          operand->name, name_of(operand->dtype));
  }
  const ir::GemmShape shape = ir::shape_of(gemm);
  check_scale(gemm.a_scale, shape.m, shape.k, where);
  check_scale(gemm.b_scale, shape.n, shape.k, where);
}

}  // namespace tilewright::lang
