// MFMA and WMMA. The instruction's record says where each element is, and arch::MatrixUnit does the
// arithmetic.
#include <cstring>
#include <mutex>

#include "amdgcn/decoder.h"
#include "amdgcn/wave.h"
#include "numeric/packed.h"
#include "support/diagnostics.h"

namespace tilewright::amdgcn {
namespace {

/// Room for the largest operand: 32 registers.
using Dense = std::array<std::byte, 32 * sizeof(Register)>;

/// Moves an operand between registers and its blocks, each a dense row-major matrix.
class Fragment {
 public:
  /// With `transposed`, the layout's rows are the matrix's columns.
  Fragment(const layout::Layout& layout, DType type, int rows, int columns, bool transposed, int lanes)
      : bits_(bits_of(type)), block_bytes_(rows * columns * bits_ / 8) {
    // A double moves as two words, which are in different registers.
    const int pieces = bits_ == 64 ? 2 : 1;
    bits_ /= pieces;
    std::vector<bool> seen(8 * sizeof(Dense) / bits_);
    for (int lane = 0; lane < std::min<int>(lanes, layout.size(layout::Input::Thread)); ++lane) {
      for (int piece = 0; piece < layout.size(layout::Input::Register) * pieces; ++piece) {
        auto element = layout.element_at<int64_t>({.slot = piece / pieces, .thread = lane});
        if (transposed) std::swap(element[0], element[1]);
        if (element[0] >= rows || element[1] >= columns) continue;
        const int64_t block = element.size() > 2 ? element[2] : 0;
        const int64_t dense = ((block * rows + element[0]) * columns + element[1]) * pieces + piece % pieces;
        const int per_word = 32 / bits_;
        const int held = (piece / per_word * kMostLanes + lane) * per_word + piece % per_word;
        (seen.at(dense) ? copies_ : moves_)
            .push_back({static_cast<uint16_t>(held), static_cast<uint16_t>(dense)});
        seen[dense] = true;
      }
    }
  }

  int block_bytes() const { return block_bytes_; }

  void gather(const Register* registers, Dense& dense) const {
    const auto* held = reinterpret_cast<const std::byte*>(registers);
    move(held, &Move::held, dense.data(), &Move::dense);
    for (const Move& copy : copies_) {
      if (numeric::load_packed(held, copy.held, bits_) !=
          numeric::load_packed(dense.data(), copy.dense, bits_)) {
        fail<KernelError>("lane {} must hold the same elements of A and B as the lanes 16 apart from it",
                          copy.held * bits_ / 32 % kMostLanes);
      }
    }
  }

  void scatter(const Dense& dense, Register* registers) const {
    move(dense.data(), &Move::dense, reinterpret_cast<std::byte*>(registers), &Move::held);
  }

 private:
  /// An element's index in the registers, taken as one array, and in the matrix.
  struct Move {
    uint16_t held;
    uint16_t dense;
  };
  using Index = uint16_t Move::*;

  template <int kBytes>
  void move_bytes(const std::byte* from, Index source, std::byte* to, Index place) const {
    for (const Move& move : moves_)
      std::memcpy(to + move.*place * kBytes, from + move.*source * kBytes, kBytes);
  }

  void move(const std::byte* from, Index source, std::byte* to, Index place) const {
    if (bits_ == 32) return move_bytes<4>(from, source, to, place);
    if (bits_ == 16) return move_bytes<2>(from, source, to, place);
    if (bits_ == 8) return move_bytes<1>(from, source, to, place);
    for (const Move& move : moves_)
      numeric::store_packed(to, move.*place, bits_, numeric::load_packed(from, move.*source, bits_));
  }

  int bits_;
  int block_bytes_;
  std::vector<Move> moves_;
  /// Further places of elements that are held more than once.
  std::vector<Move> copies_;
};

struct Fragments {
  Fragment a;
  Fragment b;
  Fragment d;
};

const Fragments& fragments_of(const arch::Instruction& record) {
  static std::mutex mutex;
  static std::map<const arch::Instruction*, Fragments> known;
  const std::lock_guard lock(mutex);
  if (const auto found = known.find(&record); found != known.end()) return found->second;
  Fragments fragments{{record.a, record.a_type, record.m, record.k, false, record.lanes},
                      {record.b.value(), record.b_type, record.n, record.k, true, record.lanes},
                      {record.d, record.d_type, record.m, record.n, false, record.lanes}};
  return known.emplace(&record, std::move(fragments)).first->second;
}

struct Product {
  const arch::Instruction* record;
  const Fragments* fragments;
  Operand d;
  Operand a;
  Operand b;
  Operand c;

  void operator()(Wave& wave) const {
    // MFMA ignores EXEC.
    if (wave.machine.generation != Generation::Gfx9 && wave.exec() != wave.all_lanes()) {
      if (wave.exec() == 0) return;
      fail<KernelError>("WMMA needs every lane to be active, but EXEC is {:#x}", wave.exec());
    }
    Workgroup& group = *wave.group;
    const arch::MatrixUnit& unit = group.matrix_units.try_emplace(record, *record, group.chip).first->second;
    alignas(64) Dense a_matrix;
    alignas(64) Dense b_matrix;
    alignas(64) Dense sums;
    fragments->a.gather(&wave.v[a.index], a_matrix);
    fragments->b.gather(&wave.v[b.index], b_matrix);
    c.is_vector() ? fragments->d.gather(&wave.v[c.index], sums) : fill(sums, wave.read(c));
    for (int block = 0; block < record->blocks; ++block) {
      unit.multiply_accumulate(record->m, &a_matrix[block * fragments->a.block_bytes()],
                               &b_matrix[block * fragments->b.block_bytes()],
                               &sums[block * fragments->d.block_bytes()]);
    }
    fragments->d.scatter(sums, &wave.v[d.index]);
  }

  void fill(Dense& sums, uint64_t value) const {
    const int bits = bits_of(record->d_type);
    for (int i = 0; i < record->blocks * record->m * record->n; ++i)
      numeric::store_packed(sums.data(), i, bits, value);
  }
};

}  // namespace

Action decode_matrix(Decoder& decoder) {
  const std::string_view name = decoder.name();
  if (!name.starts_with("v_mfma_") && !name.starts_with("v_wmma_")) return {};
  const uint32_t signs = name.find("_iu") == std::string_view::npos ? 3 : decoder.bits("neg_lo");
  const Machine& machine = decoder.machine();
  const arch::Instruction* record =
      arch::instruction_of_mnemonic(*machine.target, name, machine.lanes, (signs & 1) != 0, (signs & 2) != 0);
  if (record == nullptr) return {};
  decoder.instruction().is_matrix = true;
  const Type sum{is_float(record->d_type) ? Type::Kind::Float : Type::Kind::Signed, bits_of(record->d_type)};
  const Product product{record,           &fragments_of(*record), decoder.destination(),
                        decoder.source(), decoder.source(),       decoder.source(sum)};
  const bool known_sum = product.c.is_vector() || product.c.value == 0 || sum.bits > 16;
  if (!product.a.is_vector() || !product.b.is_vector() || !known_sum)
    fail<KernelError>("the executor does not know this form of {}", name);
  return product;
}

}  // namespace tilewright::amdgcn
