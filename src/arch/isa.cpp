#include "tilewright/isa.h"

#include "arch/instruction.h"
#include "arch/matrix_unit.h"
#include "arch/rounding.h"
#include "numeric/packed.h"
#include "support/diagnostics.h"

namespace tilewright::isa {
namespace {

using Bytes = std::vector<std::byte>;
using Table = std::vector<std::vector<Element>>;

Table tabulate(const layout::Layout& layout) {
  Table table(layout.size(layout::Input::Thread));
  const int64_t slots = layout.size(layout::Input::Register);
  for (int64_t lane = 0; lane < std::ssize(table); ++lane) {
    for (int64_t slot = 0; slot < slots; ++slot) {
      const auto element = layout.element_at<int64_t>({.slot = slot, .thread = lane});
      table[lane].push_back({static_cast<int>(element[0]), static_cast<int>(element[1])});
    }
  }
  return table;
}

/// Moves one operand between its registers and a dense row-major matrix.
class Fragment {
 public:
  Fragment(const layout::Layout& layout, DType type)
      : bits_(bits_of(type)), matrix_bytes_(layout.extent(0) * layout.extent(1) * bits_ / 8) {
    const int64_t columns = layout.extent(1);
    for (const auto& lane : tabulate(layout)) {
      for (const Element& element : lane) matrix_index_.push_back(element.row * columns + element.column);
    }
  }

  size_t register_bytes() const { return matrix_index_.size() * bits_ / 8; }

  Bytes to_matrix(std::span<const std::byte> registers) const {
    Bytes matrix(matrix_bytes_);
    for (size_t i = 0; i < matrix_index_.size(); ++i) {
      numeric::store_packed(matrix.data(), matrix_index_[i], bits_,
                            numeric::load_packed(registers.data(), i, bits_));
    }
    return matrix;
  }

  Bytes to_registers(const Bytes& matrix) const {
    Bytes registers(register_bytes());
    for (size_t i = 0; i < matrix_index_.size(); ++i) {
      numeric::store_packed(registers.data(), i, bits_,
                            numeric::load_packed(matrix.data(), matrix_index_[i], bits_));
    }
    return registers;
  }

 private:
  int bits_;
  size_t matrix_bytes_;
  std::vector<size_t> matrix_index_;
};

Bytes read_registers(const arch::Instruction& record, char operand, const Fragment& fragment,
                     std::span<const std::byte> registers) {
  if (registers.size() != fragment.register_bytes()) {
    fail<ArgumentError>("{} of {} takes {} bytes ({} lanes of {}), but got {}", operand, record.name,
                        fragment.register_bytes(), record.lanes, fragment.register_bytes() / record.lanes,
                        registers.size());
  }
  return fragment.to_matrix(registers);
}

/// As n x k.
Bytes read_b(const arch::Instruction& record, std::span<const std::byte> b) {
  if (record.b)
    return read_registers(record, 'B', {record.b->project(std::array{1, 0}, 2), record.b_type}, b);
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
int Instruction::lanes() const { return state_->record.lanes; }
DType Instruction::a_type() const { return state_->record.a_type; }
DType Instruction::b_type() const { return state_->record.b_type; }
DType Instruction::d_type() const { return state_->record.d_type; }

Table Instruction::layout(char operand) const {
  const arch::Instruction& record = state_->record;
  if (operand == 'A') return tabulate(record.a);
  if (operand == 'D') return tabulate(record.d);
  if (operand != 'B')
    fail<ArgumentError>("unknown operand '{}'; ask for A, B or D (C is laid out as D)", operand);
  if (!record.b) {
    fail<ArgumentError>("B of {} is read from shared memory and is never in registers; ask for A or D",
                        record.name);
  }
  return tabulate(*record.b);
}

Bytes Instruction::execute(std::span<const std::byte> a, std::span<const std::byte> b,
                           std::span<const std::byte> c) const {
  const arch::Instruction& record = state_->record;
  const Fragment accumulator(record.d, record.d_type);
  const Bytes a_matrix = read_registers(record, 'A', {record.a, record.a_type}, a);
  const Bytes b_matrix = read_b(record, b);
  Bytes d_matrix = read_registers(record, 'C', accumulator, c);
  arch::MatrixUnit(record, chip())
      .multiply_accumulate(record.m, a_matrix.data(), b_matrix.data(), d_matrix.data());
  return accumulator.to_registers(d_matrix);
}

uint64_t Instruction::dot(std::span<const uint64_t> a, std::span<const uint64_t> b, uint64_t c) const {
  const arch::Instruction& record = state_->record;
  const Bytes row = pack_patterns(record, 'A', a, record.a_type);
  const Bytes column = pack_patterns(record, 'B', b, record.b_type);
  check_pattern('C', c, record.d_type);
  return numeric::dot(arch::dot_product_of(record, chip()), row.data(), column.data(), c);
}

Instruction instruction(std::string_view name, std::string_view target, const Options& options) {
  const arch::Target& found = arch::find_target(target);
  const std::string& chip = options.chip.empty() ? found.chip : options.chip;
  arch::check_chip(found, chip);
  return Instruction(
      std::make_shared<Instruction::State>(Instruction::State{arch::find_instruction(name, found), chip}));
}

std::vector<Instruction> instructions(std::string_view target, const Options& options) {
  std::vector<Instruction> all;
  for (const arch::Instruction* record : arch::instructions_for(arch::find_target(target))) {
    all.push_back(instruction(record->name, target, options));
  }
  return all;
}

}  // namespace tilewright::isa
