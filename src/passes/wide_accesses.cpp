#include "passes/wide_accesses.h"

#include <algorithm>
#include <numeric>

#include "passes/statements.h"

namespace tilewright::passes {
namespace {

using Kind = WideAccess::Kind;

// An 8 x 16-byte matrix: four lanes to a row, and a 4-byte word to a lane.
constexpr int kMatrixRows = 8;
constexpr int kLanesPerRow = 4;
constexpr int kWordBytes = 4;

// A transposing read gives each of 16 lanes a column of 8 bytes.
constexpr int kColumns = 16;
constexpr int kColumnBytes = 8;

/// The most elements that are both consecutive and aligned in memory.
int64_t aligned_run(const ir::Buffer& buffer, const Context& context) {
  const int element = bytes_of(buffer->dtype);
  if (buffer->space == ir::Space::Global) return context.alignment(buffer) / element;
  return context.aligned_run(buffer);
}

/// Whether, as `movers` vary, only the last index changes, by `distance`, from a multiple of `length`.
bool is_run(const std::vector<Expr>& indices, const std::vector<Expr>& movers, const Expr& distance,
            int64_t length) {
  if (indices.empty()) return false;
  const Expr start = indices.back() - distance;
  return ir::is_multiple(start, length) && !uses_any(start, movers) &&
         std::none_of(indices.begin(), indices.end() - 1,
                      [&](const Expr& index) { return uses_any(index, movers); });
}

int64_t widest_vector(const AccessPattern& pattern, const Context& context) {
  int64_t width = std::gcd(aligned_run(pattern.buffer, context), pattern.longest_run);
  const Expr thread = ir::index_variable("thread", context.threads);
  for (; width > 1; width /= 2) {
    const Expr element = ir::index_variable("element", width);
    const Expr slot = ir::index_variable("vector", pattern.slots / width) * width + element;
    if (is_run(pattern.indices(slot, thread), {element}, element, width)) break;
  }
  return width;
}

std::optional<Kind> matrix_kind(const AccessPattern& pattern, const Context& context) {
  const int element_bytes = bytes_of(pattern.buffer->dtype);
  const int64_t per_word = kWordBytes / element_bytes;
  const arch::Feature needed = pattern.store ? arch::Feature::MatrixStore : arch::Feature::MatrixLoad;
  if (pattern.buffer->space != ir::Space::Shared || !pattern.whole_warps || !context.target.has(needed) ||
      per_word == 0 || pattern.slots % per_word != 0 ||
      aligned_run(pattern.buffer, context) != per_word * kLanesPerRow) {
    return std::nullopt;
  }
  const Expr element = ir::index_variable("element", per_word);
  const Expr word = ir::index_variable("word", kLanesPerRow);
  const Expr row = ir::index_variable("row", kMatrixRows);
  const Expr in_word = element % per_word;
  const std::vector<Expr> indices =
      pattern.indices(ir::index_variable("matrix", pattern.slots / per_word) * per_word + in_word,
                      context.warp * context.target.lanes + row * kLanesPerRow + word);
  if (is_run(indices, {word, element}, word * per_word + in_word, per_word * kLanesPerRow))
    return Kind::Matrices;
  if (per_word == 2 && is_run(indices, {row}, row, kMatrixRows)) return Kind::TransposedMatrices;
  return std::nullopt;
}

/// Whether neighbouring lanes want neighbouring elements, for a transposing read of `rows` slots.
bool reads_columns(const AccessPattern& pattern, int64_t rows, const Context& context) {
  if (pattern.buffer->space != ir::Space::Shared || pattern.store || !pattern.whole_warps ||
      !context.target.has(arch::Feature::TransposingRead) || bytes_of(pattern.buffer->dtype) > 2 ||
      pattern.slots % rows != 0 || aligned_run(pattern.buffer, context) % rows != 0) {
    return false;
  }
  const Expr column = ir::index_variable("column", rows);
  const Expr thread = ir::index_variable("piece", context.threads / rows) * rows + column;
  return is_run(pattern.indices(ir::index_variable("slot", pattern.slots), thread), {column}, column, rows);
}

/// Each lane names a piece of one row, which starts at an element that some other lane receives.
ir::Stmt read_columns(const AccessPattern& pattern, int64_t rows, const Expr& slot,
                      const ir::Access& registers, const Context& context) {
  const Expr first = context.lane % kColumns * rows;
  const Expr receiver = context.thread / kColumns * kColumns + first % kColumns;
  return {ir::Move{.source = {pattern.buffer, pattern.indices(slot + first / kColumns, receiver)},
                   .target = registers,
                   .count = static_cast<int>(rows),
                   .transposing = true}};
}

}  // namespace

WideAccess widest_access(const AccessPattern& pattern, const Context& context) {
  const int64_t vector = widest_vector(pattern, context);
  if (const auto kind = matrix_kind(pattern, context)) {
    const int64_t per_word = kWordBytes / bytes_of(pattern.buffer->dtype);
    const int64_t slots = std::gcd(pattern.slots, per_word * 4);
    if (slots > vector) return {*kind, slots};
  }
  const int64_t rows = kColumnBytes / bytes_of(pattern.buffer->dtype);
  if (vector == 1 && reads_columns(pattern, rows, context)) return {Kind::Columns, rows};
  return {Kind::Vector, vector};
}

int move_width(const ir::Copy& copy, const Context& context) {
  const auto& [source, target] = copy;
  if (source.extents.back() != target.extents.back()) return 1;
  const int64_t aligned = std::gcd(context.alignment(source.buffer) / bytes_of(source.buffer->dtype),
                                   context.aligned_run(target.buffer));
  return static_cast<int>(std::gcd(aligned, std::gcd(source.extents.back(), source.origin.back()->multiple)));
}

ir::Stmt move_slots(const AccessPattern& pattern, WideAccess access, const Expr& slot,
                    const ir::Access& registers, const Context& context) {
  if (access.kind == Kind::Columns) return read_columns(pattern, access.slots, slot, registers, context);
  if (access.kind == Kind::Vector) {
    const ir::Access memory{pattern.buffer, pattern.indices(slot, context.thread)};
    return {ir::Move{pattern.store ? registers : memory, pattern.store ? memory : registers,
                     static_cast<int>(access.slots)}};
  }
  // Each lane names one row of one matrix, which starts at an element that some other lane holds.
  const int64_t per_word = kWordBytes / bytes_of(pattern.buffer->dtype);
  const int64_t matrices = access.slots / per_word;
  const Expr row = context.lane % kMatrixRows;
  const Expr first = slot + context.lane / kMatrixRows % matrices * per_word;
  const Expr warp_start = context.warp * context.target.lanes;
  const bool transposed = access.kind == Kind::TransposedMatrices;
  std::vector<Expr> start = transposed ? pattern.indices(first + row % 2, warp_start + row / 2)
                                       : pattern.indices(first, warp_start + row * kLanesPerRow);
  return {ir::MatrixMove{
      registers, {pattern.buffer, std::move(start)}, static_cast<int>(matrices), transposed, pattern.store}};
}

}  // namespace tilewright::passes
