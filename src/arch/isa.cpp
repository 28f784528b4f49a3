#include "tilewright/isa.h"

#include "arch/families.h"
#include "arch/instruction.h"
#include "arch/matrix_unit.h"
#include "arch/rounding.h"
#include "numeric/packed.h"
#include "support/diagnostics.h"

namespace tilewright::isa {
namespace {

using Bytes = std::vector<std::byte>;
using Table = std::vector<std::vector<std::optional<Element>>>;

Table tabulate(const layout::Layout& layout, int rows, int columns) {
  Table table(layout.size(layout::Input::Thread));
  const int64_t slots = layout.size(layout::Input::Register);
  for (int64_t lane = 0; lane < std::ssize(table); ++lane) {
    for (int64_t slot = 0; slot < slots; ++slot) {
      const auto at = layout.element_at<int64_t>({.slot = slot, .thread = lane});
      const Element element{static_cast<int>(at[0]), static_cast<int>(at[1]),
                            at.size() > 2 ? static_cast<int>(at[2]) : 0};
      const bool used = element.row < rows && element.column < columns;
      table[lane].push_back(used ? std::optional(element) : std::nullopt);
    }
  }
  return table;
}

Table table_of(const arch::Instruction& record, char operand) {
  if (operand == 'A') return tabulate(record.a, record.m, record.k);
  if (operand == 'D') return tabulate(record.d, record.m, record.n);
  if (operand != 'B')
    fail<ArgumentError>("unknown operand '{}'; ask for A, B or D (C is laid out as D)", operand);
  if (!record.b) {
    fail<ArgumentError>("B of {} is read from shared memory and is never in registers; ask for A or D",
                        record.name);
  }
  return tabulate(*record.b, record.k, record.n);
}

/// Moves operand 'A', 'B' or 'C' between its registers and dense matrices, one block after another. B's are
/// n x k.
class Fragment {
 public:
  Fragment(const arch::Instruction& record, char operand)
      : record_(record),
        operand_(operand),
        bits_(bits_of(operand == 'A'   ? record.a_type
                      : operand == 'B' ? record.b_type
                                       : record.d_type)),
        rows_(operand == 'B' ? record.n : record.m),
        columns_(operand == 'C' ? record.n : record.k) {
    for (const auto& lane : table_of(record, operand == 'C' ? 'D' : operand)) {
      for (const std::optional<Element>& element : lane)
        places_.push_back(element ? place_of(*element) : kUnused);
    }
  }

  Bytes to_matrices(std::span<const std::byte> registers) const {
    check_size(registers.size());
    const int count = record_.blocks * rows_ * columns_;
    Bytes matrices(count * bits_ / 8);
    std::vector<int> first_slot(count, kUnused);
    for (int slot = 0; slot < std::ssize(places_); ++slot) {
      const int place = places_[slot];
      if (place == kUnused) continue;
      const uint64_t value = numeric::load_packed(registers.data(), slot, bits_);
      if (first_slot[place] == kUnused) first_slot[place] = slot;
      if (value != numeric::load_packed(registers.data(), first_slot[place], bits_))
        refuse_copy(first_slot[place], slot);
      numeric::store_packed(matrices.data(), place, bits_, value);
    }
    return matrices;
  }

  void to_registers(const Bytes& matrices, Bytes& registers) const {
    for (size_t slot = 0; slot < places_.size(); ++slot) {
      if (places_[slot] == kUnused) continue;
      numeric::store_packed(registers.data(), slot, bits_,
                            numeric::load_packed(matrices.data(), places_[slot], bits_));
    }
  }

 private:
  static constexpr int kUnused = -1;

  int place_of(Element element) const {
    if (operand_ == 'B') std::swap(element.row, element.column);
    return (element.block * rows_ + element.row) * columns_ + element.column;
  }

  void check_size(size_t given) const {
    const size_t bytes = places_.size() * bits_ / 8;
    if (given == bytes) return;
    fail<ArgumentError>("{} of {} takes {} bytes ({} lanes of {}), but got {}", operand_, record_.name, bytes,
                        record_.lanes, bytes / record_.lanes, given);
  }

  [[noreturn]] void refuse_copy(size_t first, size_t copy) const {
    const size_t slots = places_.size() / record_.lanes;
    fail<ArgumentError>(
        "lanes {} and {} hold the same element of {} in slot {} of {}, but differ; load every copy",
        first / slots, copy / slots, operand_, copy % slots, record_.name);
  }

  const arch::Instruction& record_;
  char operand_;
  int bits_;
  int rows_;
  int columns_;
  /// Of each slot of each lane.
  std::vector<int> places_;
};

/// As n x k.
Bytes read_b(const arch::Instruction& record, std::span<const std::byte> b) {
  if (record.b) return Fragment(record, 'B').to_matrices(b);
  const int bytes = record.n * record.k * bits_of(record.b_type) / 8;
  if (std::ssize(b) != bytes) {
    fail<ArgumentError>("B of {} takes {} bytes (a row-major {} x {} matrix of {}), but got {}", record.name,
                        bytes, record.n, record.k, name_of(record.b_type), b.size());
  }
  return {b.begin(), b.end()};
}

void check_pattern(char operand, uint64_t pattern, DType type) {
  if (pattern > UINT64_MAX >> (64 - bits_of(type))) {
    fail<ArgumentError>(
        "{:#x} in {} does not fit the {} bits of {}; give each element's unsigned bit pattern", pattern,
        operand, bits_of(type), name_of(type));
  }
}

Bytes pack_patterns(const arch::Instruction& record, char operand, std::span<const uint64_t> patterns,
                    DType type) {
  if (std::ssize(patterns) != record.k) {
    fail<ArgumentError>("a dot product of {} takes {} elements of {}, but got {}", record.name, record.k,
                        operand, patterns.size());
  }
  Bytes packed(patterns.size() * bits_of(type) / 8);
  for (size_t i = 0; i < patterns.size(); ++i) {
    check_pattern(operand, patterns[i], type);
    numeric::store_packed(packed.data(), i, bits_of(type), patterns[i]);
  }
  return packed;
}

/// `count` scales, or none for an instruction that takes none.
Bytes checked_scales(const arch::Instruction& record, char operand, std::span<const std::byte> given,
                     int count) {
  if (!record.scales && !given.empty()) {
    fail<ArgumentError>("{} takes no scales, but got some for {}; the v_mfma_scale_ instructions do",
                        record.name, operand);
  }
  if (!record.scales) return {};
  if (given.empty()) return Bytes(count, static_cast<std::byte>(info_of(DType::Float8E8M0).bias));
  if (std::ssize(given) != count) {
    fail<ArgumentError>("{} takes {} bytes of scales for {} here, but got {}", record.name, count, operand,
                        given.size());
  }
  return {given.begin(), given.end()};
}

Bytes scale_matrix(const arch::Instruction& record, char operand, std::span<const std::byte> given) {
  const Bytes by_lane = checked_scales(record, operand, given, record.lanes);
  if (by_lane.empty()) return {};
  Bytes matrix(by_lane.size());
  for (size_t lane = 0; const int place : arch::scale_places(record, operand))
    matrix[place] = by_lane[lane++];
  return matrix;
}

const std::byte* data_or_null(const Bytes& bytes) { return bytes.empty() ? nullptr : bytes.data(); }

arch::InstructionForm form_of(const Options& options) {
  return {options.lanes, options.a_type, options.b_type};
}

}  // namespace

struct Instruction::State {
  const arch::Instruction& record;
  std::string chip;
};

Instruction::Instruction(std::shared_ptr<const State> state) : state_(std::move(state)) {}

const std::string& Instruction::name() const { return state_->record.name; }
const std::string& Instruction::chip() const { return state_->chip; }
int Instruction::m() const { return state_->record.m; }
int Instruction::n() const { return state_->record.n; }
int Instruction::k() const { return state_->record.k; }
int Instruction::blocks() const { return state_->record.blocks; }
int Instruction::lanes() const { return state_->record.lanes; }
DType Instruction::a_type() const { return state_->record.a_type; }
DType Instruction::b_type() const { return state_->record.b_type; }
DType Instruction::d_type() const { return state_->record.d_type; }

int Instruction::scale_block() const {
  const auto& scales = state_->record.scales;
  return scales ? scales->block : 0;
}

bool Instruction::confirmed() const {
  return arch::evidence_for(state_->record, chip()) != arch::Evidence::Unconfirmed;
}

Table Instruction::layout(char operand) const { return table_of(state_->record, operand); }

Bytes Instruction::execute(std::span<const std::byte> a, std::span<const std::byte> b,
                           std::span<const std::byte> c, std::span<const std::byte> a_scales,
                           std::span<const std::byte> b_scales) const {
  const arch::Instruction& record = state_->record;
  const Fragment accumulator(record, 'C');
  const Bytes a_matrices = Fragment(record, 'A').to_matrices(a);
  const Bytes b_matrices = read_b(record, b);
  Bytes d_matrices = accumulator.to_matrices(c);
  const Bytes row_scales = scale_matrix(record, 'A', a_scales);
  const Bytes column_scales = scale_matrix(record, 'B', b_scales);
  const arch::MatrixUnit unit(record, chip());
  for (int block = 0; block < record.blocks; ++block) {
    const auto start = [&](auto& matrices) { return &matrices[matrices.size() / record.blocks * block]; };
    unit.multiply_accumulate(record.m, start(a_matrices), start(b_matrices), start(d_matrices),
                             data_or_null(row_scales), data_or_null(column_scales));
  }
  Bytes d(c.begin(), c.end());
  accumulator.to_registers(d_matrices, d);
  return d;
}

uint64_t Instruction::dot(std::span<const uint64_t> a, std::span<const uint64_t> b, uint64_t c,
                          std::span<const std::byte> a_scales, std::span<const std::byte> b_scales) const {
  const arch::Instruction& record = state_->record;
  const Bytes row = pack_patterns(record, 'A', a, record.a_type);
  const Bytes column = pack_patterns(record, 'B', b, record.b_type);
  check_pattern('C', c, record.d_type);
  const int blocks = record.k / numeric::kScaleBlock;
  const Bytes row_scales = checked_scales(record, 'A', a_scales, blocks);
  const Bytes column_scales = checked_scales(record, 'B', b_scales, blocks);
  return numeric::dot(arch::dot_product_of(record, chip()), row.data(), column.data(), c,
                      {data_or_null(row_scales), data_or_null(column_scales)});
}

Instruction instruction(std::string_view name, std::string_view target, const Options& options) {
  const arch::Target& found = arch::find_target(target);
  const std::string& chip = options.chip.empty() ? found.chip : options.chip;
  arch::check_chip(found, chip);
  const arch::InstructionForm form = form_of(options);
  const arch::Instruction& record = arch::find_instruction(name, found, form);
  return Instruction(std::make_shared<Instruction::State>(Instruction::State{record, chip}));
}

std::vector<Instruction> instructions(std::string_view target, const Options& options) {
  std::vector<Instruction> all;
  for (const arch::Instruction* record : arch::instructions_for(arch::find_target(target))) {
    if (!arch::has_form(*record, form_of(options))) continue;
    all.push_back(
        instruction(record->name, target, {options.chip, record->lanes, record->a_type, record->b_type}));
  }
  return all;
}

}  // namespace tilewright::isa
