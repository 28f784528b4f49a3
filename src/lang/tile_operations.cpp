// The builder's operations on whole regions.
#include <algorithm>

#include "lang/builder_state.h"
#include "lang/narrow_rules.h"
#include "lang/operation_rules.h"
#include "lang/regions.h"

namespace tilewright::lang {
namespace {

bool is_private(const Box& box) { return box.buffer->space == ir::Space::Local; }

/// Builds `body` once for each point of `extents`: in each thread if `per_thread`, else shared among them.
void for_each_element(Builder& builder, const std::vector<Expr>& extents, bool per_thread,
                      const std::function<void(const std::vector<Expr>&)>& body) {
  std::vector<Expr> offsets;
  size_t open_blocks = 0;
  if (per_thread) {
    for (const Expr& extent : extents) offsets.push_back(builder.begin_loop(0, extent, 1, 0, true, "i"));
    open_blocks = extents.size();
  } else if (!extents.empty()) {
    offsets = builder.begin_parallel(extents);
    open_blocks = 1;
  }
  body(offsets);
  for (; open_blocks > 0; --open_blocks) builder.end();
}

/// Beyond a source whose length is known only at run time, the target gets zeros.
void copy_elements(Builder& builder, const Box& from, const Box& to) {
  const std::vector<Expr> available = from.squeezed();
  const std::vector<Expr> wanted = to.squeezed();
  std::vector<Expr> extents = wanted;
  for (size_t i = 0; i < extents.size(); ++i) {
    if (wanted[i]->op != ir::Op::Constant && available[i]->op == ir::Op::Constant) extents[i] = available[i];
  }
  for_each_element(builder, extents, is_private(from) || is_private(to),
                   [&](const std::vector<Expr>& offsets) {
                     const auto inside = [&](const std::vector<Expr>& limits) {
                       Expr all = true;
                       for (size_t i = 0; i < offsets.size(); ++i) {
                         if (!ir::same(limits[i], extents[i])) all = all && offsets[i] < limits[i];
                       }
                       return all;
                     };
                     const Expr element = builder.load(from.buffer, from.element(offsets));
                     builder.begin_if(inside(wanted));
                     builder.store(to.buffer, to.element(offsets),
                                   if_then_else(inside(available), element, cast(0, element->type)));
                     builder.end();
                   });
}

}  // namespace

void Builder::copy(const Operand& source, const Operand& target) {
  State& s = *state_;
  const Operand bound_source = with_bound_subscripts(*this, source);
  const auto [from, to] = resolve_copy(bound_source, with_bound_subscripts(*this, target), s.where);
  const auto transfer = [&](const Box& in, const Box& out) {
    const bool is_tile_copy = !in.squeezed().empty() && !is_private(in) && !is_private(out);
    if (is_tile_copy) s.require_block_level("copy");
    if (is_tile_copy && in.is_static() && out.is_static()) {
      s.append(ir::Copy{in.region(s.where), out.region(s.where)});
    } else {
      copy_elements(*this, in, out);
    }
  };
  if (!ir::same_memory(from.buffer, to.buffer) || from.squeezed().empty()) {
    transfer(from, to);
    return;
  }
  // The regions may overlap, so all of the source is read before any of the target is written.
  const ir::Space space = is_private(from) ? ir::Space::Local : ir::Space::Fragment;
  const std::vector<Expr> shape = (to.is_static() ? to : from).squeezed();
  const Box staged =
      resolve_box({allocate(from.buffer->name + "_old", space, shape, from.buffer->dtype)}, s.where);
  transfer(from, staged);
  transfer(staged, to);
}

void Builder::fill(const Operand& target, const Expr& value) {
  State& s = *state_;
  const Box box = resolve_box(with_bound_subscripts(*this, target), s.where);
  if (!is_private(box) && !box.squeezed().empty()) s.require_block_level("fill");
  if (box.is_static()) box.region(s.where);
  const Expr element = bind("value", cast(value, box.buffer->dtype));
  for_each_element(*this, box.squeezed(), is_private(box), [&](const std::vector<Expr>& offsets) {
    store(box.buffer, box.element(offsets), element);
  });
}

void Builder::gemm(const Operand& a, const Operand& b, const Operand& c, const GemmSettings& settings,
                   const Operand& a_scale, const Operand& b_scale) {
  State& s = *state_;
  s.require_block_level("gemm");
  const auto region = [&](const Operand& operand) {
    return resolve_box(with_bound_subscripts(*this, operand), s.where).region(s.where);
  };
  ir::Gemm gemm{.a = region(a),
                .b = region(b),
                .c = region(c),
                .transpose_a = settings.transpose_a,
                .transpose_b = settings.transpose_b,
                .policy = settings.policy,
                .clear = bind("clear", cast(settings.clear_accum, DType::Bool)),
                .exact = settings.exact,
                .k_pack = settings.k_pack,
                .instruction = settings.instruction};
  if (a_scale.buffer) gemm.a_scale = region(a_scale);
  if (b_scale.buffer) gemm.b_scale = region(b_scale);
  check_gemm(gemm, s.where);
  check_scales(gemm, s.where);
  s.append(std::move(gemm));
}

void Builder::reduce(ir::Reduction kind, const Operand& source, const Operand& target, int axis, bool clear,
                     bool propagate_nan) {
  State& s = *state_;
  s.require_block_level("a reduction");
  const int rank = source.buffer->rank();
  if (axis < -rank || axis >= rank)
    s.refuse("'{}' has {} axes, so it has no axis {}", source.buffer->name, rank, axis);
  const auto region = [&](const Operand& operand) {
    return resolve_box(with_bound_subscripts(*this, operand), s.where).region(s.where);
  };
  ir::Reduce reduce{region(source), region(target), kind, axis < 0 ? axis + rank : axis,
                    clear,          propagate_nan};
  check_reduce(reduce, s.where);
  s.append(std::move(reduce));
}

}  // namespace tilewright::lang
