#include <algorithm>
#include <numeric>
#include <utility>

#include "layout/tiles.h"
#include "passes/gemm_plan.h"
#include "passes/gemm_scales.h"
#include "passes/passes.h"
#include "passes/statements.h"
#include "passes/teams.h"

namespace tilewright::passes {
namespace {

using ir::Space;

/// The part of an operand that covers `length` of K from `start`.
ir::Region k_slice(ir::Region region, bool k_innermost, const Expr& start, int64_t length) {
  const size_t axis = region.extents.size() - (k_innermost ? 1 : 2);
  region.origin[axis] = region.origin[axis] + start;
  region.extents[axis] = length;
  return region;
}

class GemmExpansion {
 public:
  GemmExpansion(Context& context, ir::Gemm gemm, SourceLocation where)
      : context_(context), gemm_(std::move(gemm)), shape_(shape_of(gemm_)), where_(where) {}

  ir::Block expand() {
    const std::optional<ir::GemmPlan> plan = plan_gemm(gemm_, context_);
    if (!plan && !gemm_.instruction.empty()) refuse_named_instruction();
    if (gemm_.awaited_later && !(plan && plan->instruction->asynchronous)) refuse_unawaitable();
    const ir::Region result = gemm_.c;
    ir::Block out;
    if (plan) {
      gemm_.plan = *plan;
      gemm_.plan.left_running = gemm_.awaited_later;
      explain_slow_plan();
      adopt_accumulator(plan->instruction->d_type, accumulator_layout(*plan, shape_, context_.threads), out);
      append(out, plan->instruction->asynchronous ? in_place() : through_registers());
    } else {
      explain_fmas();
      const DType type = result.buffer->dtype;
      const auto known = is_whole(result) ? context_.layouts.find(result.buffer) : context_.layouts.end();
      const bool reuse = known != context_.layouts.end() && known->second.rank() == 2;
      adopt_accumulator(is_narrow_float(type) ? DType::Float32 : type, reuse ? known->second : fma_layout(),
                        out);
      append(out, by_fmas());
    }
    if (gemm_.c.buffer != result.buffer) out.push_back({ir::Copy{gemm_.c, result}, where_});
    return out;
  }

 private:
  ir::Buffer temporary(const ir::Region& like, std::string_view role, DType type, Space space) const {
    return ir::make_buffer(fmt::format("{}_{}", like.buffer->name, role), type, space,
                           std::span(like.extents).last(2), where_);
  }

  /// Leaves `gemm_.c` a whole fragment of that type and layout.
  void adopt_accumulator(DType type, const Layout& layout, ir::Block& out) {
    const ir::Buffer& own = gemm_.c.buffer;
    const bool is_operand = own == gemm_.a.buffer || own == gemm_.b.buffer;
    if (is_whole(gemm_.c) && own->rank() == 2 && own->dtype == type && !is_operand &&
        context_.layouts.try_emplace(own, layout).first->second == layout) {
      return;
    }
    if (gemm_.awaited_later) refuse_unawaitable();
    const ir::Region sum = whole(temporary(gemm_.c, "sum", type, Space::Fragment));
    context_.layouts.emplace(sum.buffer, layout);
    if (!ir::is_constant(gemm_.clear, 1)) out.push_back({ir::Copy{gemm_.c, sum}, where_});
    gemm_.c = sum;
  }

  /// Copies an operand into registers. `layout` is for the operand as the instruction sees it.
  ir::Region in_registers(const ir::Region& operand, bool transposed, DType taken, const Layout& layout,
                          ir::Block& out) {
    const DType type = taken == DType::TFloat32 ? operand.buffer->dtype : taken;
    ir::Region copy = whole(temporary(operand, "operand", type, Space::Fragment));
    context_.layouts.emplace(copy.buffer, transposed ? layout.project(std::array{1, 0}, 2) : layout);
    out.push_back({ir::Copy{operand, copy}, where_});
    return copy;
  }

  /// Whether the program's own fragment can be the instruction's A, which spares a copy of it.
  bool adopt_operand(const Layout& layout) {
    const ir::Buffer& own = gemm_.a.buffer;
    return own->space == Space::Fragment && is_whole(gemm_.a) && own->rank() == 2 && !gemm_.transpose_a &&
           own->dtype == gemm_.plan.instruction->a_type && layout.replicas() == 1 &&
           context_.layouts.try_emplace(own, layout).first->second == layout;
  }

  void limit_panel(const ir::Buffer& tile, int bytes) {
    int& limit = context_.panel_bytes.try_emplace(tile, bytes).first->second;
    limit = std::min(limit, bytes);
  }

  ir::Block in_place() {
    const arch::Instruction& instruction = *gemm_.plan.instruction;
    ir::Block out;
    limit_panel(gemm_.b.buffer, readable_panel(gemm_.b, gemm_.transpose_b, instruction.n, instruction));
    const int panel = readable_panel(gemm_.a, !gemm_.transpose_a, instruction.m, instruction);
    if (panel != 0 && bits_of(gemm_.a.buffer->dtype) == bits_of(instruction.a_type)) {
      limit_panel(gemm_.a.buffer, panel);
    } else if (const Layout layout = a_layout(gemm_.plan, shape_, context_.threads); !adopt_operand(layout)) {
      gemm_.a = in_registers(gemm_.a, gemm_.transpose_a, instruction.a_type, layout, out);
    }
    out.push_back({gemm_, where_});
    return out;
  }

  ir::Block cleared() const {
    ir::Block out;
    append_if(out, gemm_.clear, {{fill_loop(gemm_.c, 0), where_}});
    return out;
  }

  /// How many instructions' worth of K to load at once, where each lane fetches its own operands.
  int64_t k_pack() const {
    const arch::Instruction& instruction = *gemm_.plan.instruction;
    // An operand that is widened takes fewer bits in the tile.
    const int64_t stored = instruction.a.size(Input::Register) * bits_of(gemm_.a.buffer->dtype);
    return std::gcd(shape_.k / instruction.k,
                    gemm_.k_pack != 0 ? gemm_.k_pack : ceil_div(128, std::min(lane_bits(), stored)));
  }

  int64_t lane_bits() const {
    const arch::Instruction& instruction = *gemm_.plan.instruction;
    return instruction.a.size(Input::Register) * bits_of(instruction.a_type);
  }

  /// Renumbering K joins a lane's short runs into one read. It must be the same for A and B, and scales fix
  /// it.
  bool renumbers_k() const {
    const arch::Instruction& instruction = *gemm_.plan.instruction;
    return lane_bits() <= 128 && bits_of(instruction.a_type) == bits_of(instruction.b_type) &&
           !instruction.scales;
  }

  /// Gives `slice`, which starts at `start` along K and has its operands in registers, their scales there
  /// too. If its instruction takes none, the operands are multiplied.
  void apply_scales(ir::Gemm& slice, const Expr& start, ir::Block& out) {
    const GemmScales a(std::exchange(slice.a_scale, {}), shape_.k);
    const GemmScales b(std::exchange(slice.b_scale, {}), shape_.k);
    const auto& taken = slice.plan.instruction->scales;
    if (!taken) {
      out.push_back({a.applied_to(slice.a.buffer, !slice.transpose_a, start), where_});
      out.push_back({b.applied_to(slice.b.buffer, slice.transpose_b, start), where_});
      return;
    }
    const auto loaded = [&](const GemmScales& scales, const ir::Region& operand, const Layout& layout) {
      const ir::Buffer fragment =
          ir::make_buffer(operand.buffer->name + "_scales", DType::Float8E8M0, Space::Fragment,
                          std::array{layout.extent(0), layout.extent(1)}, where_);
      context_.layouts.emplace(fragment, layout);
      out.push_back({scales.loaded_into(fragment, taken->block, start), where_});
      return whole(fragment);
    };
    slice.a_scale = loaded(a, gemm_.a, a_scale_layout(slice.plan, shape_of(slice), context_.threads));
    slice.b_scale = loaded(b, gemm_.b, b_scale_layout(slice.plan, shape_of(slice), context_.threads));
  }

  /// Unrolling such a product gains nothing, and takes seconds to compile.
  bool converts_in_software() const {
    const arch::Instruction& instruction = *gemm_.plan.instruction;
    if (gemm_.a_scale.buffer) return !instruction.scales;
    const std::pair given{gemm_.a.buffer->dtype, gemm_.b.buffer->dtype};
    return (is_sub_byte(given.first) || is_sub_byte(given.second)) && given != operand_types(instruction);
  }

  /// Shared operands are loaded a few instructions deep at a time. A fragment takes its layout once, whole.
  ir::Block through_registers() {
    const arch::Instruction& instruction = *gemm_.plan.instruction;
    const bool all_shared = gemm_.a.buffer->space == Space::Shared && gemm_.b.buffer->space == Space::Shared;
    const bool packed = all_shared && !context_.target.has(arch::Feature::MatrixLoad);
    const bool one_shared = gemm_.a.buffer->space != gemm_.b.buffer->space && !converts_in_software();
    const GemmShape part{shape_.m, shape_.n,
                         all_shared || one_shared ? instruction.k * (packed ? k_pack() : 1) : shape_.k};
    const Layout a = a_layout(gemm_.plan, part, context_.threads);
    const Layout b = b_layout(gemm_.plan, part, context_.threads);
    const bool in_runs = packed && renumbers_k();
    const std::pair<DType, DType> types = operand_types(instruction);
    ir::Block out;
    if (one_shared && gemm_.a.buffer->space == Space::Fragment) {
      gemm_.a = in_registers(gemm_.a, gemm_.transpose_a, types.first,
                             a_layout(gemm_.plan, shape_, context_.threads), out);
    } else if (one_shared) {
      gemm_.b = in_registers(gemm_.b, gemm_.transpose_b, types.second,
                             b_layout(gemm_.plan, shape_, context_.threads), out);
    }
    const auto one_part = [&](const Expr& index) {
      ir::Block body;
      ir::Gemm slice = gemm_;
      slice.clear = false;
      slice.a = in_registers(k_slice(gemm_.a, !gemm_.transpose_a, index * part.k, part.k), gemm_.transpose_a,
                             types.first, in_runs ? with_k_in_runs(a, 1) : a, body);
      slice.b = in_registers(k_slice(gemm_.b, gemm_.transpose_b, index * part.k, part.k), gemm_.transpose_b,
                             types.second, in_runs ? with_k_in_runs(b, 0) : b, body);
      if (gemm_.a_scale.buffer) apply_scales(slice, index * part.k, body);
      body.push_back({slice, where_});
      return body;
    };
    append(out, cleared());
    append(out, repeated("kk", shape_.k / part.k, one_part, !converts_in_software()));
    return out;
  }

  /// A compact patch for each thread reuses most of what it loads. With K innermost in B, lanes read a column
  /// of it, and only eight neighbouring rows of that lie in distinct banks.
  Layout fma_layout() const {
    const std::array shape{shape_.m, shape_.n};
    return gemm_.transpose_b ? layout::spread(shape, context_.threads, 1, 8)
                             : layout::spread(shape, context_.threads, 4, 16);
  }

  ir::Block by_fmas() {
    constexpr int64_t kMaxUnrolledK = 32;
    ir::Block out;
    for (ir::Region* operand : {&gemm_.a, &gemm_.b}) {
      if (operand->buffer->space == Space::Shared) continue;
      const DType given = operand->buffer->dtype;
      const DType type = is_sub_byte(given) ? (is_float(given) ? DType::Float16 : DType::Int8) : given;
      const ir::Region copy = whole(temporary(*operand, "operand", type, Space::Shared));
      context_.lifetimes[copy.buffer] = Lifetime::Transient;
      out.push_back({ir::Copy{*operand, copy}, where_});
      *operand = copy;
    }
    append(out, cleared());
    const ir::Buffer& sum = gemm_.c.buffer;
    const auto element = [&](const ir::Region& operand, bool transposed, const Expr& row,
                             const Expr& column) {
      std::vector<Expr> indices = operand.origin;
      indices.end()[-2] = indices.end()[-2] + (transposed ? column : row);
      indices.back() = indices.back() + (transposed ? row : column);
      const Expr value = ir::load(operand.buffer, indices);
      return is_float(sum->dtype) ? value : cast(value, sum->dtype);
    };
    const GemmScales a_scales(gemm_.a_scale, shape_.k);
    const GemmScales b_scales(gemm_.b_scale, shape_.k);
    const auto one_step = [&](const Expr& k) -> ir::Block {
      return {{parallel_loop({shape_.m, shape_.n},
                             [&](const std::vector<Expr>& at) -> ir::Block {
                               const Expr value = fma(
                                   a_scales.applied(element(gemm_.a, gemm_.transpose_a, at[0], k), at[0], k),
                                   b_scales.applied(element(gemm_.b, gemm_.transpose_b, k, at[1]), at[1], k),
                                   ir::load(sum, at));
                               return {{ir::Store{{sum, at}, cast(value, sum->dtype)}}};
                             }),
               where_}};
    };
    append(out, repeated("kk", shape_.k, one_step, shape_.k <= kMaxUnrolledK));
    return out;
  }

  std::string description() const {
    return fmt::format("this {} x {} x {} gemm of {} and {}", shape_.m, shape_.n, shape_.k,
                       name_of(gemm_.a.buffer->dtype), name_of(gemm_.b.buffer->dtype));
  }

  [[noreturn]] void refuse_named_instruction() const {
    const auto available = arch::instructions_for(context_.target);
    const auto found = std::ranges::find(available, gemm_.instruction, &arch::Instruction::name);
    if (found == available.end()) {
      fail_at<CompileError>(where_,
                            "{} has no instruction '{}'; `tilewright instructions --target {}` lists them",
                            context_.target.name, gemm_.instruction, context_.target.name);
    }
    const arch::Instruction& named = **found;
    fail_at<CompileError>(where_,
                          "{} into {} cannot use {}, which multiplies one {} x {} x {} block of {} and {} "
                          "into {} with {} threads; "
                          "match those types, and use multiples of those sizes",
                          description(), name_of(gemm_.c.buffer->dtype), named.name, named.m, named.n,
                          named.k, name_of(named.a_type), name_of(named.b_type), name_of(named.d_type),
                          named.lanes);
  }

  [[noreturn]] void refuse_unawaitable() const {
    fail_at<CompileError>(where_,
                          "{} cannot run in the background on {}: that takes wgmma, with whole groups of 128 "
                          "threads, M in multiples of 64, B in shared memory (K innermost unless it is "
                          "16-bit), and a whole accumulator that every gemm splits alike; use gemm",
                          description(), context_.target.name);
  }

  void explain_fmas() {
    if (gemm_.exact && gemm_.a.buffer->dtype == DType::Float32) return;
    if (context_.target.has(arch::Feature::EmulatedMatrices)) {
      return context_.remark(where_, fmt::format("{} runs as scalar FMAs: {} has no matrix hardware",
                                                 description(), context_.target.name));
    }
    context_.remark(
        where_, fmt::format("{} runs as scalar FMAs: no matrix instruction of {} fits its types and "
                            "sizes; use whole warps, and multiples of 16 for M, 8 for N and 32 bytes for K",
                            description(), context_.target.name));
  }

  void explain_widening() {
    const auto [a_type, b_type] = operand_types(*gemm_.plan.instruction);
    const DType a_given = gemm_.a.buffer->dtype;
    if (bits_of(b_type) <= bits_of(gemm_.b.buffer->dtype) && (!is_sub_byte(a_given) || a_given == a_type))
      return;
    context_.remark(where_,
                    fmt::format("{} widens its operands to {}{}: {} has no instruction for them at this size",
                                description(), name_of(b_type),
                                gemm_.a_scale.buffer ? " and scales them there" : "", context_.target.name));
  }

  void explain_slow_plan() {
    const arch::Instruction& chosen = *gemm_.plan.instruction;
    const auto available = arch::instructions_for(context_.target);
    const bool has_faster = std::ranges::any_of(available, [&](const arch::Instruction* other) {
      return other->asynchronous && other->a_type == chosen.a_type;
    });
    if (has_faster && !chosen.asynchronous && gemm_.instruction.empty() && !gemm_.a_scale.buffer) {
      context_.remark(
          where_, fmt::format("{} uses {}: the faster instructions need threads in multiples of 128, M in "
                              "multiples of 64 and B in shared memory, with K innermost unless it is 16-bit",
                              description(), chosen.name));
    }
    explain_widening();
    const int64_t busy = gemm_.plan.groups_m * gemm_.plan.groups_n * chosen.lanes;
    if (busy < context_.threads) {
      context_.remark(where_, fmt::format("{} has work for only {} of the {} threads; the others repeat it",
                                          description(), busy, context_.threads));
    }
  }

  Context& context_;
  ir::Gemm gemm_;
  GemmShape shape_;
  SourceLocation where_;
};

}  // namespace

void choose_instructions(Context& context) {
  transform_in_teams(context, context.kernel.body, [&](ir::Stmt&& stmt, ir::Block& out) {
    if (auto* gemm = stmt.as<ir::Gemm>()) {
      append(out, GemmExpansion(context, std::move(*gemm), stmt.where).expand());
    } else {
      out.push_back(std::move(stmt));
    }
  });
}

}  // namespace tilewright::passes
