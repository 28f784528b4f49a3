#include "ir/printer.h"

#include <fmt/format.h>

#include <array>
#include <set>

#include "ir/math_functions.h"
#include "ir/visit.h"
#include "numeric/convert.h"
#include "support/diagnostics.h"

namespace tilewright::ir {
namespace {

struct Spelling {
  std::string_view text;
  /// Of an infix operator; 0 for a call.
  int precedence = 0;
};

Spelling spelling_of(const Expr& e) {
  switch (e->op) {
    case Op::Or: return {"or", 1};
    case Op::And: return {"and", 2};
    case Op::Less: return {"<", 3};
    case Op::LessEqual: return {"<=", 3};
    case Op::Equal: return {"==", 3};
    case Op::NotEqual: return {"!=", 3};
    case Op::BitOr: return {"|", 4};
    case Op::BitXor: return {"^", 5};
    case Op::BitAnd: return {"&", 6};
    case Op::ShiftLeft: return {"<<", 7};
    case Op::ShiftRight: return {">>", 7};
    case Op::Add: return {"+", 8};
    case Op::Sub: return {"-", 8};
    case Op::Mul: return {"*", 9};
    case Op::Div: return {is_float(e->type) ? "/" : "//", 9};
    case Op::Mod: return {"%", 9};
    case Op::Checked: return {"checked"};
    case Op::Cast: return {name_of(e->type)};
    case Op::Reinterpret: return {"reinterpret"};
    case Op::Select: return {"if_then_else"};
    case Op::Min: return {"min"};
    case Op::Max: return {"max"};
    case Op::Negate: return {"-"};
    case Op::Abs: return {"abs"};
    case Op::Fma: return {"fma"};
    case Op::Not: return {"not"};
    case Op::Math: return {math_function(e).name};
    case Op::WarpSize: return {"warp_size"};
    case Op::ShuffleXor: return {"shuffle_xor"};
    case Op::ThreadIndex: return {"thread_index"};
    case Op::LaneIndex: return {"lane_index"};
    case Op::WarpIndex: return {"warp_index"};
    case Op::BlockIndex: return {"block_index"};
    case Op::GridSize: return {"grid_size"};
    case Op::ClusterRank: return {"cluster_rank"};
    case Op::Elected: return {"elected"};
    default: return {};
  }
}

std::string joined(const std::vector<Expr>& list) {
  std::string text;
  for (const Expr& e : list) text += (text.empty() ? "" : ", ") + to_text(e);
  return text;
}

std::string within(const Expr& e, int precedence) {
  const int own = spelling_of(e).precedence;
  return own != 0 && own < precedence ? "(" + to_text(e) + ")" : to_text(e);
}

std::string text_of(const Access& access) { return access.buffer->name + to_text(access.indices); }

std::string text_of(const Region& region) {
  std::string text;
  for (size_t axis = 0; axis < region.origin.size(); ++axis) {
    text += (axis == 0 ? "" : ", ") + to_text(region.origin[axis]);
    if (region.extents[axis] != 1) text += fmt::format(" :+ {}", region.extents[axis]);
  }
  return fmt::format("{}[{}]", region.buffer->name, text);
}

std::string flag(bool set, std::string_view name) { return set ? fmt::format(", {}", name) : ""; }
std::string option(std::string_view name, const Expr& e) {
  return e.defined() ? fmt::format(", {}={}", name, to_text(e)) : "";
}

std::string assigned(const Access& result) { return result.buffer ? text_of(result) + " = " : ""; }

/// A statement's first line.
struct Headline {
  std::string operator()(const Let& s) const {
    return fmt::format("{} = {}", s.variable->name, to_text(s.value));
  }
  std::string operator()(const Store& s) const { return text_of(s.target) + " = " + to_text(s.value); }
  std::string operator()(const If& s) const { return fmt::format("if {}:", to_text(s.condition)); }
  std::string operator()(const For& s) const {
    const std::string stages = s.stages > 0 ? fmt::format(", stages={}", s.stages) : "";
    const char* kind = s.vectorized ? "vectorized" : (s.unrolled ? "unroll" : "serial");
    return fmt::format("for {} in {}({}{}{}):", s.variable->name, kind, to_text(s.extent), stages,
                       option("while", s.proceed));
  }
  std::string operator()(const Jump& s) const { return s.leaves_loop ? "break" : "continue"; }
  std::string operator()(const Atomic& s) const {
    constexpr std::array kKinds{"add", "max", "min", "and", "or", "xor", "exchange", "cas", "load", "store"};
    constexpr std::array kOrders{"relaxed", "acquire", "release", "acq_rel", "seq_cst"};
    return fmt::format("{}atomic_{}({}, {}{}, {})", assigned(s.previous),
                       kKinds.at(static_cast<size_t>(s.kind)), text_of(s.target), to_text(s.values),
                       option("expected", s.expected), kOrders.at(static_cast<size_t>(s.order)));
  }
  std::string operator()(const WarpOperation& s) const {
    constexpr std::array kKinds{"shuffle", "shuffle_xor", "ballot"};
    return fmt::format("{}{}({}{}{})", assigned(s.result), kKinds.at(static_cast<size_t>(s.kind)),
                       to_text(s.value), option("lane", s.lane), option("mask", s.mask));
  }
  std::string operator()(const Print& s) const {
    return fmt::format("print({:?}, {})", fmt::to_string(fmt::join(s.texts, "{}")), to_text(s.values));
  }
  std::string operator()(const Assert& s) const {
    return fmt::format("{}({}, {:?})", s.assumed ? "assume" : "assert", to_text(s.condition), s.message);
  }
  std::string operator()(const Call& s) const {
    std::vector<std::string> arguments;
    for (const Call::Argument& argument : s.arguments)
      arguments.push_back(argument.value.defined() ? to_text(argument.value)
                                                   : "&" + text_of(argument.address));
    return fmt::format("{}{}({})", assigned(s.result), s.function, fmt::join(arguments, ", "));
  }
  std::string operator()(const Parallel& s) const {
    return fmt::format("for {} in parallel({}{}):{}", joined(s.variables), joined(s.extents),
                       flag(s.asynchronous_width > 0, "asynchronous"),
                       s.layout ? "  # " + s.layout->text() : "");
  }
  std::string operator()(const Copy& s) const {
    return fmt::format("copy({}, {})", text_of(s.source), text_of(s.target));
  }
  std::string operator()(const StartCopy& s) const {
    return fmt::format("start_copy({}, {}{})", text_of(s.source), text_of(s.target),
                       s.barrier.buffer ? ", " + text_of(s.barrier) : "");
  }
  std::string operator()(const Team& s) const {
    return fmt::format("with threads({} :+ {}):", s.first, s.threads);
  }
  template <class Product>
  static std::string scales_of(const Product& s) {
    return s.a_scale.buffer ? fmt::format(", scales=({}, {})", text_of(s.a_scale), text_of(s.b_scale)) : "";
  }
  std::string operator()(const Gemm& s) const {
    const arch::Instruction* chosen = s.plan.instruction;
    return fmt::format(
        "gemm({}, {}, {}{}{}{}{}){}", text_of(s.a), text_of(s.b), text_of(s.c), scales_of(s),
        flag(s.transpose_a, "transpose_a"), flag(s.transpose_b, "transpose_b"), option("clear", s.clear),
        chosen != nullptr ? fmt::format("  # {} x {} of {}", s.plan.groups_m, s.plan.groups_n, chosen->name)
                          : "");
  }
  std::string operator()(const Reduce& s) const {
    constexpr std::array kNames{"sum", "max", "min", "abssum", "absmax", "bitand", "bitor", "bitxor"};
    return fmt::format("reduce_{}({}, {}, axis={}{})", kNames.at(static_cast<size_t>(s.kind)),
                       text_of(s.source), text_of(s.target), s.axis, flag(s.clear, "clear"));
  }
  std::string operator()(const Step& s) const { return fmt::format("step {}:", s.label); }
  std::string operator()(const Move& s) const {
    return fmt::format("move({}, {}, {}{}{}{}{})", text_of(s.source), text_of(s.target), s.count,
                       option("guard", s.guard), flag(s.asynchronous, "asynchronous"),
                       option("landing", s.landing), flag(s.transposing, "transposing"));
  }
  std::string operator()(const RemoteStore& s) const {
    return fmt::format("remote_store({}, {}, {}, {}{})", text_of(s.source), text_of(s.target), s.count,
                       text_of(s.barrier), option("rank", s.rank));
  }
  std::string operator()(const MatrixMove& s) const {
    return fmt::format("{}_matrices({}, {}, {}{})", s.store ? "store" : "load", text_of(s.registers),
                       text_of(s.row), s.count, flag(s.transposed, "transposed"));
  }
  std::string operator()(const Mma& s) const {
    return fmt::format("{}({}, {}, {}{}{})", s.instruction->name, text_of(s.d), text_of(s.a.start),
                       text_of(s.b.start), scales_of(s), option("accumulate", s.accumulate));
  }
  std::string operator()(const TensorCopy& s) const {
    return fmt::format("tensor_{}(map{}{}, {}{}{})", s.store ? "store" : "load", s.map,
                       to_text(s.coordinates), text_of(s.shared), s.store ? "" : ", " + text_of(s.barrier),
                       flag(s.multicast.blocks > 1, "multicast") + option("streamed", s.streamed));
  }
  std::string operator()(const Sync& s) const {
    constexpr std::array kNames{"block_barrier", "warp_barrier",       "cluster_barrier",   "copy_commit",
                                "copy_wait",     "mma_commit",         "mma_wait",          "store_commit",
                                "store_wait",    "mma_fence",          "pin_registers",     "async_fence",
                                "barrier_init",  "barrier_init_fence", "barrier_arrive",    "barrier_expect",
                                "barrier_wait",  "release_registers",  "acquire_registers", "prefetch_map",
                                "prefetch_line", "await_turn",         "barrier_add_bytes", "copy_arrive"};
    static_assert(kNames.size() == static_cast<size_t>(SyncKind::CopyArrive) + 1);
    return fmt::format("{}({}{}{})", kNames.at(static_cast<size_t>(s.kind)), s.count,
                       s.object.buffer ? ", " + text_of(s.object) : "", option("value", s.value));
  }
};

void print(const Block& block, int depth, std::string& out) {
  const std::string indent(2 * static_cast<size_t>(depth), ' ');
  for (const Stmt& stmt : block) {
    out += indent + std::visit(Headline{}, stmt.node) + "\n";
    bool first = true;
    for_each_block(stmt, [&](const Block& body) {
      if (!first && !body.empty()) out += indent + "else:\n";
      print(body, depth + 1, out);
      first = false;
    });
  }
}

std::string declaration(const Buffer& buffer) {
  constexpr std::array kSpaces{"tensor", "shared", "fragment", "local"};
  return fmt::format("{}: {} {}{}", buffer->name, kSpaces.at(static_cast<size_t>(buffer->space)),
                     name_of(buffer->dtype), to_text(buffer->shape));
}

}  // namespace

std::string to_text(const Expr& e) {
  switch (e->op) {
    case Op::Constant:
      if (is_float(e->type)) return fmt::format("{:#}", numeric::to_double(e->bits, e->type));
      if (e->type == DType::Bool) return e->bits != 0 ? "true" : "false";
      return is_signed(e->type) ? std::to_string(static_cast<int64_t>(e->bits)) : std::to_string(e->bits);
    case Op::Variable: return e->name;
    case Op::Load: return e->buffer->name + to_text(e->args);
    case Op::BlockIndex:
    case Op::GridSize: return fmt::format("{}({})", spelling_of(e).text, e->bits);
    default: break;
  }
  const auto [text, precedence] = spelling_of(e);
  if (precedence == 0) return fmt::format("{}({})", text, joined(e->args));
  return fmt::format("{} {} {}", within(e->args[0], precedence), text, within(e->args[1], precedence + 1));
}

std::string to_text(const std::vector<Expr>& list) { return "[" + joined(list) + "]"; }

std::string to_text(const Function& function) {
  std::string out = fmt::format("function {}:\n", function.name);
  for (const Parameter& parameter : function.parameters) {
    out += parameter.tensor
               ? fmt::format("  {} strides {}\n", declaration(parameter.tensor),
                             to_text(parameter.tensor->strides))
               : fmt::format("  {}: {}\n", parameter.scalar->name, name_of(parameter.scalar->type));
  }
  for (const Kernel& kernel : function.kernels) {
    out += fmt::format("  kernel {} over {}, threads={}:\n", to_text(kernel.block_indices),
                       to_text(kernel.grid), kernel.threads);
    std::set<Buffer> declared;
    for (const Use& use : uses_in(kernel.body)) {
      if (use.buffer->space != Space::Global && declared.insert(use.buffer).second) {
        out += "    " + declaration(use.buffer) + "\n";
      }
    }
    print(kernel.body, 2, out);
  }
  return out;
}

}  // namespace tilewright::ir

std::string tilewright::Program::text() const { return ir::to_text(*function_); }
