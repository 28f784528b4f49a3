#include "sim/code_builder.h"

#include <algorithm>
#include <bit>

#include "ir/workspace.h"
#include "support/diagnostics.h"

namespace tilewright::sim {
namespace {

using ir::Op;

/// CUDA's limit on a thread's local memory.
constexpr int64_t kMostFrameBytes = 512 << 10;
/// How many of a statement's latest nodes are searched for a repeat. It keeps flattening linear.
constexpr size_t kReuseWindow = 256;
/// Each hoisted value keeps a register in every warp for the whole kernel.
constexpr size_t kMostHoisted = 1024;

bool is_integer_division(const Expr& e) {
  return (e->op == Op::Div || e->op == Op::Mod) && !is_float(e->type);
}

bool may_divide_by_zero(const Expr& e) {
  return is_integer_division(e) && (e->args[1]->op != Op::Constant || e->args[1]->bits == 0);
}

/// Whether it matters which lanes evaluate `e`.
bool needs_mask(const Expr& e) {
  return e->op == Op::Load || e->op == Op::Checked || e->op == Op::ShuffleXor || may_divide_by_zero(e) ||
         std::ranges::any_of(e->args, needs_mask);
}

void collect_terms(const Expr& sum, std::vector<Expr>& terms) {
  if (sum->op != Op::Add) return terms.push_back(sum);
  for (const Expr& operand : sum->args) collect_terms(operand, terms);
}

}  // namespace

CodeBuilder::CodeBuilder(const ir::Kernel& kernel, const arch::Target& target, const Launch& launch)
    : where(kernel.where), kernel_(kernel), target_(target), launch_(launch) {
  code_.position = {.thread = fresh_fixed(false),
                    .lane = fresh_fixed(false),
                    .warp = fresh_fixed(true),
                    .rank = fresh_fixed(true),
                    .block = {fresh_fixed(true), fresh_fixed(true), fresh_fixed(true)}};
}

uint32_t CodeBuilder::emit(Operation operation) {
  operation.where = where;
  code_.operations.push_back(std::move(operation));
  return static_cast<uint32_t>(code_.operations.size() - 1);
}

void CodeBuilder::land(uint32_t operation) {
  code_.operations[operation].jump = static_cast<uint32_t>(code_.operations.size());
}

Code CodeBuilder::finish() {
  emit({.opcode = Opcode::Exit});
  // An odd number of cache lines spreads the lanes' copies of one register over the cache's sets.
  code_.frame_bytes = round_up(code_.frame_bytes, 64) | 64;
  return std::move(code_);
}

Register CodeBuilder::fresh(bool uniform) {
  const Register result{static_cast<uint32_t>(code_.registers.size()), uniform ? 0U : 1U};
  code_.registers.resize(code_.registers.size() + (uniform ? 1 : target_.lanes));
  return result;
}

Register CodeBuilder::fresh_fixed(bool uniform) {
  const Register result = fresh(uniform);
  fixed_.insert(result.at);
  return result;
}

Register CodeBuilder::take(bool uniform) {
  std::vector<Register>& spare = spare_[uniform ? 0 : 1];
  if (spare.empty()) spare.push_back(fresh(uniform));
  taken_.push_back(spare.back());
  spare.pop_back();
  return taken_.back();
}

CodeBuilder::Scope CodeBuilder::open() const { return {taken_.size(), bindings_.size()}; }

void CodeBuilder::close(Scope scope, std::optional<Register> survivor) {
  size_t kept = scope.registers;
  for (size_t i = scope.registers; i < taken_.size(); ++i) {
    if (survivor && taken_[i].at == survivor->at) {
      taken_[kept++] = *survivor;
    } else {
      spare_[taken_[i].step].push_back(taken_[i]);
    }
  }
  taken_.resize(kept);
  bindings_.resize(scope.bindings);
  computed_.clear();
}

Register CodeBuilder::constant(uint64_t bits) {
  const auto [entry, is_new] = constants_.try_emplace(bits);
  if (is_new) {
    entry->second = fresh_fixed(true);
    code_.registers[entry->second.at] = bits;
  }
  return entry->second;
}

Register CodeBuilder::varying(Register value) {
  if (!value.uniform()) return value;
  return emit_pure({.opcode = Opcode::Broadcast, .a = value, .b = value, .c = value}, /*uniform=*/false);
}

Register CodeBuilder::emit_pure(Operation operation, bool uniform) {
  const std::tuple key{reinterpret_cast<uintptr_t>(operation.loop), operation.a.at, operation.b.at,
                       operation.c.at};
  if (operation.opcode != Opcode::Evaluate && is_fixed(operation.a) && is_fixed(operation.b) &&
      is_fixed(operation.c)) {
    if (const auto known = hoisted_.find(key); known != hoisted_.end()) return known->second;
    if (hoisted_.size() < kMostHoisted) {
      operation.out = hoisted_[key] = fresh_fixed(uniform);
      return code_.prologue.emplace_back(std::move(operation)).out;
    }
  }
  const Register out = operation.out = take(uniform);
  emit(std::move(operation));
  return out;
}

void CodeBuilder::bind(const Expr& variable, Register value) {
  bindings_.emplace_back(variable->bits, value);
}

Register CodeBuilder::lookup(const Expr& variable) const {
  const auto latest = std::find_if(bindings_.rbegin(), bindings_.rend(),
                                   [&](const auto& binding) { return binding.first == variable->bits; });
  if (latest != bindings_.rend()) return latest->second;
  internal_error(located(where, fmt::format("variable '{}' is used where it is not bound", variable->name)));
}

Array& CodeBuilder::array(const ir::Buffer& buffer) {
  Array*& known = arrays_[buffer.get()];
  if (known != nullptr) return *known;
  Array array{.buffer = buffer.get(),
              .space = buffer->space,
              .element_bytes = bytes_of(buffer->dtype),
              .is_signed = is_signed(buffer->dtype)};
  ensure(array.element_bytes > 0, "a buffer of 4-bit elements reached the simulator");
  if (buffer->parameter == ir::kInWorkspace) {
    array.first = std::bit_cast<int64_t>(launch_.workspace) / array.element_bytes;
    const int64_t bytes = ir::kCounterBytes + launch_.grid[0] * kernel_.workspace_bytes;
    array.last = array.first + bytes / array.element_bytes - 1;
  } else if (buffer->space == ir::Space::Global && buffer->parameter < 0) {
    array.last = INT64_MAX / array.element_bytes;
  } else if (buffer->space == ir::Space::Global) {
    const Value& tensor = launch_.values.at(buffer->parameter);
    array.data = tensor.data;
    array.first = tensor.first;
    array.last = tensor.last;
    if (buffer->viewed)
      array.last = (tensor.last + 1) * bytes_of(buffer->viewed->dtype) / array.element_bytes - 1;
  } else if (buffer->space == ir::Space::Shared) {
    const auto allocation = std::ranges::find(kernel_.shared, buffer, &ir::SharedAllocation::buffer);
    ensure(allocation != kernel_.shared.end(), fmt::format("shared buffer '{}' has no place", buffer->name));
    array.offset = allocation->offset;
    array.last = buffer->elements() - 1;
  } else {
    ensure(buffer->space == ir::Space::Local, fmt::format("fragment '{}' was not lowered", buffer->name));
    array.offset = code_.frame_bytes;
    array.last = buffer->elements() - 1;
    code_.frame_bytes += round_up(buffer->elements() * array.element_bytes, 16);
    if (code_.frame_bytes > kMostFrameBytes) {
      fail_at<KernelError>(where,
                           "with '{}', each thread needs {} bytes of its own, but a GPU gives it {}; "
                           "use smaller tiles or more threads",
                           buffer->name, code_.frame_bytes, kMostFrameBytes);
    }
  }
  known = code_.arrays.emplace_back(std::make_unique<Array>(array)).get();
  return *known;
}

Place CodeBuilder::place(const ir::Access& access) {
  if (!access.buffer) return {};
  ensure(access.indices.size() <= 1, fmt::format("an access to '{}' was not flattened", access.buffer->name));
  return {&array(access.buffer), access.indices.empty() ? constant(0) : value(access.indices[0])};
}

const MatrixPlan& CodeBuilder::plan(const arch::Instruction& instruction) {
  for (const auto& plan : code_.plans) {
    if (plan->instruction == &instruction) return *plan;
  }
  const std::string& chip = launch_.chip.empty() ? target_.chip : launch_.chip;
  return *code_.plans.emplace_back(std::make_unique<MatrixPlan>(instruction, chip));
}

void CodeBuilder::branch(Register condition, const std::function<void()>& taken,
                         const std::function<void()>& other) {
  const Register before = take(true);
  const Register rest = take(true);
  const auto side = [&](uint32_t skip, const std::function<void()>& body) {
    const size_t computed = computed_.size();
    if (body) body();
    computed_.resize(std::min(computed, computed_.size()));
    land(skip);
  };
  side(emit({.opcode = Opcode::Branch, .out = before, .a = condition, .b = rest}), taken);
  if (other) side(emit({.opcode = Opcode::Activate, .a = rest}), other);
  emit({.opcode = Opcode::Activate, .a = before});
}

Register CodeBuilder::value_or(const Expr& e, uint64_t otherwise) {
  return e.defined() ? value(e) : constant(otherwise);
}

Register CodeBuilder::value(const Expr& e) {
  ensure(e.defined(), "an undefined expression reached the simulator");
  if (e->args.empty()) return flatten(e);
  for (size_t i = computed_.size() - std::min(computed_.size(), kReuseWindow); i < computed_.size(); ++i) {
    if (computed_[i].first.operator->() == e.operator->()) return computed_[i].second;
  }
  const Register result = flatten(e);
  computed_.emplace_back(e, result);
  return result;
}

Register CodeBuilder::flatten(const Expr& e) {
  switch (e->op) {
    case Op::Constant: return constant(e->literal ? ir::settle(e)->bits : e->bits);
    case Op::Variable: return lookup(e);
    case Op::ThreadIndex: return code_.position.thread;
    case Op::LaneIndex: return code_.position.lane;
    case Op::WarpIndex: return code_.position.warp;
    case Op::ClusterRank: return code_.position.rank;
    case Op::Elected: return flatten(cast(ir::hardware_index(Op::LaneIndex, INT32_MAX) == 0, DType::Int32));
    case Op::BlockIndex: return code_.position.block.at(e->bits);
    case Op::GridSize: return constant(launch_.grid.at(e->bits));
    case Op::Load: return load(e);
    case Op::Checked: return checked(e);
    case Op::ShuffleXor: return shuffle(e);
    case Op::Add:
      if (is_integer(e->type)) return sum(e);
      break;
    case Op::Select:
    case Op::And:
    case Op::Or:
      if (std::any_of(e->args.begin() + 1, e->args.end(), needs_mask)) return conditional(e);
      break;
    default:
      if (is_integer_division(e)) return division(e);
  }
  std::vector<Register> operands;
  for (const Expr& operand : e->args) operands.push_back(value(operand));
  return compute(e, e->op, operands);
}

Register CodeBuilder::load(const Expr& e) {
  const Place source = place({e->buffer, e->args});
  const Register out = take(false);
  emit({.opcode = Opcode::Load, .out = out, .source = source});
  return out;
}

Register CodeBuilder::checked(const Expr& e) {
  const Register index = value(e->args[0]);
  emit({.opcode = Opcode::CheckIndex, .a = index, .b = value(e->args[1]), .node = e.operator->()});
  return index;
}

Register CodeBuilder::shuffle(const Expr& e) {
  const Register source = value(e->args[0]);
  const Register out = take(false);
  emit({.opcode = Opcode::Shuffle, .out = out, .a = source, .b = value(e->args[1])});
  return out;
}

Register CodeBuilder::conditional(const Expr& e) {
  std::vector<Register> operands(e->args.size());
  const auto evaluating = [&](size_t i) -> std::function<void()> {
    return [&, i] { operands[i] = value(e->args[i]); };
  };
  operands[0] = value(e->args[0]);
  branch(operands[0], e->op == Op::Or ? nullptr : evaluating(1),
         e->op == Op::And ? nullptr : evaluating(operands.size() - 1));
  return compute(e, e->op, operands);
}

// An address mixes terms of the loop with terms of the lane. Summed by kind, most of the additions are either
// uniform or hoisted.
Register CodeBuilder::sum(const Expr& e) {
  std::vector<Expr> terms;
  collect_terms(e, terms);
  enum Kind { kUniform, kFixed, kOther, kKinds };
  std::array<std::optional<Register>, kKinds> parts;
  const auto add = [&](std::optional<Register>& total, Register term) {
    total = total ? compute(e, Op::Add, {*total, term}) : term;
  };
  for (const Expr& term : terms) {
    const Register r = value(term);
    add(parts[is_fixed(r) ? kFixed : r.uniform() ? kUniform : kOther], r);
  }
  std::optional<Register> total;
  for (const std::optional<Register>& part : parts) {
    if (part) add(total, *part);
  }
  return total.value();
}

Register CodeBuilder::division(const Expr& e) {
  const Register dividend = value(e->args[0]);
  const Expr& divisor = e->args[1];
  const bool has_shifts = find_lane_loops(Op::ShiftRight, e->type, e->type).has_value();
  if (has_shifts && divisor->op == Op::Constant && is_power_of_two(static_cast<int64_t>(divisor->bits))) {
    if (e->op == Op::Mod) return compute(e, Op::BitAnd, {dividend, constant(divisor->bits - 1)});
    return compute(e, Op::ShiftRight, {dividend, constant(std::countr_zero(divisor->bits))});
  }
  const Register by = value(divisor);
  if (may_divide_by_zero(e)) emit({.opcode = Opcode::CheckDivisor, .a = by});
  return compute(e, e->op, {dividend, by});
}

Register CodeBuilder::compute(const Expr& e, Op op, std::vector<Register> operands) {
  ensure(!operands.empty() && operands.size() <= 3, "an operation has one to three operands");
  const bool uniform = std::ranges::all_of(operands, &Register::uniform);
  Operation operation{.opcode = Opcode::Evaluate, .node = e.operator->()};
  if (const auto loops = find_lane_loops(op, e->type, e->args[0]->type)) {
    operation.opcode = Opcode::Compute;
    operation.loop = uniform ? loops->uniform : loops->varying;
    for (Register& operand : operands) operand = uniform ? operand : varying(operand);
  }
  operands.resize(3, Register(operands[0]));
  operation.a = operands[0];
  operation.b = operands[1];
  operation.c = operands[2];
  return emit_pure(std::move(operation), uniform);
}

}  // namespace tilewright::sim
