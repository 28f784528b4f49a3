#include <algorithm>
#include <utility>

#include "ir/nibbles.h"
#include "passes/passes.h"
#include "passes/statements.h"

namespace tilewright::passes {
namespace {

/// What stands for a buffer of 4-bit elements, which pair up along `axis`.
struct Bytes {
  ir::Buffer buffer;
  int axis = 0;

  std::vector<Expr> holding(std::vector<Expr> indices) const {
    indices[axis] = indices[axis] / 2;
    return indices;
  }
  bool covers_whole_bytes(const ir::Region& region) const {
    return ir::is_multiple(region.origin[axis], 2) && region.extents[axis] % 2 == 0;
  }
  ir::Region holding(ir::Region region) const {
    region.extents[axis] /= 2;
    return {buffer, holding(std::move(region.origin)), std::move(region.extents)};
  }
  /// The place of `axis` among those that a copy runs along.
  auto place_in(const ir::Region& region) const {
    return axis - std::count(region.extents.begin(), region.extents.begin() + axis, 1);
  }
};

Bytes in_bytes(const ir::Buffer& nibbles, int axis) {
  const auto bytes = std::make_shared<ir::BufferNode>(*nibbles);
  bytes->identity = ir::next_identity();
  // A tensor's pointer keeps the signedness of its elements.
  bytes->dtype = is_signed(nibbles->dtype) ? DType::Int8 : DType::UInt8;
  bytes->shape[axis] = bytes->shape[axis] / 2;
  for (int other = 0; other < std::ssize(bytes->strides); ++other) {
    if (other != axis) bytes->strides[other] = bytes->strides[other] / 2;
  }
  return {bytes, axis};
}

/// Of a matrix operand, whose first slots are neighbours along `axis`.
Layout in_bytes(const Layout& layout, int axis) {
  ensure(layout.run(Input::Register, axis) % 2 == 0, "a lane holds whole bytes of a 4-bit operand");
  std::vector<layout::Digit> digits = layout.canonical().digits();
  for (layout::Digit& digit : digits) {
    if (digit.axis == axis) (digit.stride == 1 ? digit.extent : digit.stride) /= 2;
  }
  return Layout(layout.rank(), std::move(digits)).canonical();
}

/// The body of Lets and Stores for one value of `variable`. What reads no memory is written out in place, so
/// that indices can be compared.
ir::Block instance(const ir::Block& body, const Expr& variable, const Expr& value) {
  ir::Substitution values{{variable, value}};
  ir::Block out;
  for (ir::Stmt stmt : body) {
    ir::visit_fields(stmt, {.expr = [&](Expr& e) { e = ir::substitute(e, values); }});
    if (auto* let = stmt.as<ir::Let>()) {
      const bool is_pure = ir::uses_in(let->value).empty();
      values.emplace_back(let->variable,
                          is_pure ? let->value : ir::variable_for(let->variable->name, let->value));
      if (is_pure) continue;
      let->variable = values.back().second;
    }
    out.push_back(std::move(stmt));
  }
  return out;
}

/// The builder has checked the shapes of all but views.
void check_placement(const ir::Buffer& buffer) {
  if (!is_sub_byte(buffer->dtype) || !is_memory(buffer)) return;
  if (buffer->stated) {
    fail_at<CompileError>(
        buffer->where,
        "'{}' keeps two {} elements in a byte, so it takes no stated layout; leave that to the compiler",
        buffer->name, name_of(buffer->dtype));
  }
  if (buffer->viewed && !ir::is_multiple(buffer->shape.at(ir::packed_axis(*buffer)), 2)) {
    fail_at<CompileError>(
        buffer->where, "'{}' keeps two {} elements in a byte, so the rows of a view must have an even length",
        buffer->viewed->name, name_of(buffer->dtype));
  }
}

Expr bits_in(const Expr& nibble) { return cast(reinterpret(nibble, DType::UInt4), DType::Int32); }

class Packer {
 public:
  explicit Packer(Context& context) : context_(context) {}

  void run() {
    ir::Block& body = context_.kernel.body;
    for (const ir::Use& use : ir::uses_in(body)) {
      check_placement(use.buffer);
      if (is_sub_byte(use.buffer->dtype) && is_memory(use.buffer) && !packed_.contains(use.buffer))
        packed_.emplace(use.buffer, in_bytes(use.buffer, ir::packed_axis(*use.buffer)));
    }
    ir::walk(body, [&](ir::Stmt& stmt) {
      auto* gemm = stmt.as<ir::Gemm>();
      if (gemm == nullptr) return;
      gemm->a_packed = adopt_operand(gemm->a, gemm->transpose_a ? 0 : 1);
      gemm->b_packed = adopt_operand(gemm->b, gemm->transpose_b ? 1 : 0);
    });
    if (packed_.empty()) return;
    ir::transform(body, [&](ir::Stmt&& stmt, ir::Block& out) {
      if (stmt.as<ir::Copy>() != nullptr) pack_copy(stmt);
      pack_loop(stmt);
      out.push_back(std::move(stmt));
    });
    ir::rewrite(body, [&](const Expr& e) { return unpacked(e); });
    ir::walk(std::as_const(body), [&](const ir::Stmt& stmt) { refuse_what_is_left(stmt); });
  }

 private:
  const Bytes* find(const ir::Buffer& buffer) const {
    const auto found = packed_.find(buffer);
    return found == packed_.end() ? nullptr : &found->second;
  }

  /// An instruction's operand is always a whole temporary of its own.
  std::optional<DType> adopt_operand(ir::Region& operand, int k_axis) {
    const ir::Buffer fragment = operand.buffer;
    if (!is_sub_byte(fragment->dtype)) return std::nullopt;
    const Bytes& bytes = packed_.emplace(fragment, in_bytes(fragment, k_axis)).first->second;
    context_.layouts.emplace(bytes.buffer, in_bytes(context_.layouts.at(fragment), k_axis));
    operand = whole(bytes.buffer);
    return fragment->dtype;
  }

  void pack_copy(ir::Stmt& stmt) {
    const ir::Copy copy = *stmt.as<ir::Copy>();
    const Bytes* from = find(copy.source.buffer);
    const Bytes* to = find(copy.target.buffer);
    if (from == nullptr && to == nullptr) return;
    if (from != nullptr && to != nullptr && copy.source.buffer->dtype == copy.target.buffer->dtype) {
      if (from->covers_whole_bytes(copy.source) && to->covers_whole_bytes(copy.target) &&
          from->place_in(copy.source) == to->place_in(copy.target)) {
        stmt.node = ir::Copy{from->holding(copy.source), to->holding(copy.target)};
        return;
      }
      context_.remark(
          stmt.where,
          fmt::format("'{}' is read half a byte at a time; for whole bytes, start at even indices "
                      "and keep K innermost",
                      copy.source.buffer->name));
    }
    stmt.node = copy_loop(copy);
  }

  void pack_loop(ir::Stmt& stmt) const {
    if (auto* loop = stmt.as<ir::For>(); loop != nullptr && !loop->proceed.defined())
      pair_iterations(loop->variable, loop->extent, loop->body);
    if (auto* loop = stmt.as<ir::Parallel>(); loop != nullptr && !loop->layout) {
      for (size_t axis = loop->variables.size(); axis-- > 0;)
        pair_iterations(loop->variables[axis], loop->extents[axis], loop->body);
    }
  }

  const ir::Store* nibble_store(const ir::Stmt& stmt) const {
    const auto* store = stmt.as<ir::Store>();
    return store != nullptr && packed_.contains(store->target.buffer) ? store : nullptr;
  }

  /// Whether the body stores nibbles, and a first half may wait for the second.
  bool has_stores_to_pair(const ir::Block& body) const {
    bool found = false;
    for (const ir::Stmt& stmt : body) {
      if (stmt.as<ir::Let>() == nullptr && stmt.as<ir::Store>() == nullptr) return false;
      const ir::Store* store = nibble_store(stmt);
      if (store != nullptr && ir::reads(ir::uses_in(body), store->target.buffer)) return false;
      found = found || store != nullptr;
    }
    return found;
  }

  bool make_one_byte(const ir::Access& low, const ir::Access& high) const {
    const int packed = find(low.buffer)->axis;
    for (int axis = 0; axis < std::ssize(low.indices); ++axis) {
      if (!ir::is_constant(high.indices[axis] - low.indices[axis], axis == packed ? 1 : 0)) return false;
    }
    return ir::is_multiple(low.indices[packed], 2);
  }

  /// Two threads must never write halves of one byte. So one runs two iterations, and stores whole bytes.
  void pair_iterations(Expr& variable, Expr& extent, ir::Block& body) const {
    if (!ir::is_multiple(extent, 2) || !has_stores_to_pair(body)) return;
    const Expr pair = ir::variable(variable->name, variable->type, {0, variable->bounds.max / 2});
    ir::Block first = instance(body, variable, pair * 2);
    ir::Block second = instance(body, variable, pair * 2 + 1);
    if (first.size() != second.size()) return;
    for (size_t i = 0; i < first.size(); ++i) {
      const ir::Store* low = nibble_store(first[i]);
      const ir::Store* high = nibble_store(second[i]);
      if (low == nullptr && high == nullptr) continue;
      if (low == nullptr || high == nullptr || !make_one_byte(low->target, high->target)) return;
      const Bytes& bytes = *find(low->target.buffer);
      const ir::Let kept{ir::variable("low"), bits_in(low->value)};
      second[i].node = ir::Store{{bytes.buffer, bytes.holding(low->target.indices)},
                                 cast(kept.variable | bits_in(high->value) << 4, bytes.buffer->dtype)};
      first[i].node = kept;
    }
    variable = pair;
    extent = extent / 2;
    body = std::move(first);
    append(body, std::move(second));
  }

  Expr unpacked(const Expr& e) const {
    const Bytes* bytes = e->op == ir::Op::Load ? find(e->buffer) : nullptr;
    if (bytes == nullptr) return e;
    const Expr byte = cast(ir::load(bytes->buffer, bytes->holding(e->args)), DType::Int32);
    const Expr shift = cast(e->args[bytes->axis] % 2 * 4, DType::Int32);
    return reinterpret(cast(byte >> shift, DType::UInt4), e->type);
  }

  void refuse_what_is_left(const ir::Stmt& stmt) const {
    for (const ir::Use& use : ir::direct_uses(stmt)) {
      if (!packed_.contains(use.buffer)) continue;
      fail_at<CompileError>(
          stmt.where, "'{}' keeps two {} elements in a byte, so {}", use.buffer->name,
          name_of(use.buffer->dtype),
          stmt.as<ir::Store>() != nullptr
              ? "it is written in whole bytes: by a copy, or by a loop with no branch that does not read it, "
                "over an even count of neighbours from an even index"
              : "this operation cannot use it; copy it to or from a fragment");
    }
  }

  Context& context_;
  std::map<ir::Buffer, Bytes> packed_;
};

}  // namespace

void pack_nibbles(Context& context) { Packer(context).run(); }

}  // namespace tilewright::passes
