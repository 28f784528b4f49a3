// Afterwards no two tiles share memory, and every tensor is seen as its strides say.
#include <algorithm>

#include "ir/coordinates.h"
#include "passes/passes.h"
#include "passes/statements.h"

namespace tilewright::passes {
namespace {

using Indices = std::vector<Expr>;

bool is_tile_view(const ir::Buffer& buffer) { return buffer->viewed && buffer->space != ir::Space::Global; }

DType unsigned_like(DType type) {
  constexpr std::array kTypes{DType::UInt8, DType::UInt16, DType::UInt32, DType::UInt64};
  return *std::ranges::find(kTypes, bits_of(type), bits_of);
}

void rewrite_loads(ir::Stmt& stmt, const std::function<Expr(const Expr&)>& rule) {
  ir::visit_fields(stmt, {.expr = [&](Expr& e) {
                     e = ir::rewrite(
                         e, [&](const Expr& part) { return part->op == ir::Op::Load ? rule(part) : part; });
                   }});
}

void expand_copies(ir::Block& block, const std::function<bool(const ir::Buffer&)>& is_indirect) {
  ir::walk(block, [&](ir::Stmt& stmt) {
    const auto* copy = stmt.as<ir::Copy>();
    if (copy != nullptr && (is_indirect(copy->source.buffer) || is_indirect(copy->target.buffer)))
      stmt.node = copy_loop(*copy);
    const auto* started = stmt.as<ir::StartCopy>();
    if (started == nullptr) return;
    for (const ir::Buffer& side : {started->source.buffer, started->target.buffer}) {
      if (!is_indirect(side)) continue;
      fail_at<CompileError>(stmt.where,
                            "an asynchronous copy cannot go through the view or annotation of '{}'; use copy",
                            side->name);
    }
  });
}

/// A tile and its views are kept in one buffer, of the narrowest of their types. A wider element is several.
class TileViews {
 public:
  explicit TileViews(Context& context) : context_(context) {
    for (const ir::Use& use : ir::uses_in(context.kernel.body)) {
      if (!is_tile_view(use.buffer)) continue;
      const ir::Buffer& tile = use.buffer->viewed;
      ir::Buffer& storage = storage_.try_emplace(tile, tile).first->second;
      if (bits_of(use.buffer->dtype) < bits_of(storage->dtype))
        storage =
            ir::make_buffer(tile->name, use.buffer->dtype, tile->space, use.buffer->extents(), tile->where);
    }
  }

  void run() {
    if (storage_.empty()) return;
    ir::Block& body = context_.kernel.body;
    expand_copies(body, [&](const ir::Buffer& buffer) { return storage_of(buffer) != nullptr; });
    ir::transform(body, [&](ir::Stmt&& stmt, ir::Block& out) { add_stand_ins(std::move(stmt), out); });
    ir::transform(body, [&](ir::Stmt&& stmt, ir::Block& out) { redirect(std::move(stmt), out); });
  }

 private:
  /// Null for a buffer that is its own storage.
  ir::Buffer storage_of(const ir::Buffer& buffer) const {
    const auto found = buffer ? storage_.find(buffer->viewed ? buffer->viewed : buffer) : storage_.end();
    return found == storage_.end() || found->second == buffer ? nullptr : found->second;
  }

  /// Instructions and reductions need a tile of the view's own shape. So does a loop, to stay in registers.
  void add_stand_ins(ir::Stmt stmt, ir::Block& out) {
    ir::Block after;
    if (auto* gemm = stmt.as<ir::Gemm>()) {
      if (gemm->awaited_later) refuse_views(*gemm, stmt.where);
      for (ir::Region* operand : {&gemm->a, &gemm->b, &gemm->a_scale, &gemm->b_scale})
        replace_shared(*operand, stmt.where, &out, nullptr);
    } else if (auto* reduce = stmt.as<ir::Reduce>()) {
      replace_shared(reduce->source, stmt.where, &out, nullptr);
      replace_shared(reduce->target, stmt.where, reduce->clear ? nullptr : &out, &after);
    } else if (stmt.as<ir::Parallel>() == nullptr) {
      return out.push_back(std::move(stmt));
    }
    replace_fragments(stmt, out, after);
    out.push_back(std::move(stmt));
    append(out, std::move(after));
  }

  /// A stand-in would be read or refilled while the product still runs.
  void refuse_views(const ir::Gemm& gemm, SourceLocation where) const {
    for (const ir::Buffer& operand : {gemm.a.buffer, gemm.b.buffer, gemm.c.buffer}) {
      if (!storage_of(operand)) continue;
      fail_at<CompileError>(where,
                            "a gemm in the background cannot go through a view of '{}'; allocate the tile "
                            "with the shape and type that the gemm needs, or use gemm",
                            operand->name);
    }
  }

  /// Only the region is copied, since the rest of the tile may be another team's, or still arriving.
  void replace_shared(ir::Region& region, SourceLocation where, ir::Block* before, ir::Block* after) {
    const ir::Buffer view = region.buffer;
    if (!storage_of(view) || view->space != ir::Space::Shared) return;
    const ir::Region own =
        whole(ir::make_buffer(view->name, view->dtype, view->space, region.extents, where));
    context_.lifetimes[own.buffer] = Lifetime::Transient;
    context_.remark(where, fmt::format("the view '{}' is copied into a tile of its own here", view->name));
    if (before != nullptr) before->push_back({copy_loop({region, own}), where});
    if (after != nullptr) after->push_back({copy_loop({own, region}), where});
    region = own;
  }

  void replace_fragments(ir::Stmt& stmt, ir::Block& before, ir::Block& after) {
    const std::vector<ir::Use> uses = ir::uses_in(stmt);
    std::set<ir::Buffer> done;
    for (const ir::Use& use : uses) {
      const ir::Buffer& view = use.buffer;
      if (!storage_of(view) || view->space != ir::Space::Fragment || !done.insert(view).second) continue;
      const bool has_alias = std::ranges::any_of(uses, [&](const ir::Use& other) {
        return other.buffer != view && ir::same_memory(other.buffer, view);
      });
      if (stmt.as<ir::Parallel>() != nullptr && (has_alias || !ir::reads(uses, view))) continue;
      const ir::Buffer stand_in = stand_in_for(view);
      const bool written =
          std::ranges::any_of(uses, [&](const ir::Use& u) { return u.buffer == view && u.writes; });
      if (ir::reads(uses, view) || !overwrites(stmt, view))
        before.push_back({copy_loop({whole(view), whole(stand_in)}), stmt.where});
      ir::Block own{std::move(stmt)};
      ir::redirect(own, [&](ir::Buffer& buffer, Indices&) { buffer = buffer == view ? stand_in : buffer; });
      stmt = std::move(own.front());
      if (written) after.push_back({copy_loop({whole(stand_in), whole(view)}), stmt.where});
    }
  }

  static bool overwrites(const ir::Stmt& stmt, const ir::Buffer& view) {
    const auto* gemm = stmt.as<ir::Gemm>();
    const ir::Region& result = gemm != nullptr ? gemm->c : stmt.as<ir::Reduce>()->target;
    return result.buffer == view && is_whole(result);
  }

  ir::Buffer stand_in_for(const ir::Buffer& view) {
    ir::Buffer& stand_in = stand_ins_[view];
    if (stand_in) return stand_in;
    stand_in = ir::make_buffer(view->name, view->dtype, view->space, view->extents(), view->where);
    if (view->elements() == storage_of(view)->elements())
      context_.reshapes.emplace_back(storage_of(view), stand_in);
    return stand_in;
  }

  /// The elements of the storage that make up one of the view's, least significant first.
  std::vector<ir::Access> parts_of(const ir::Buffer& view, const Indices& indices) const {
    const ir::Buffer storage = storage_of(view);
    const int count = bits_of(view->dtype) / bits_of(storage->dtype);
    std::vector<ir::Access> parts;
    parts.reserve(count);
    for (int part = 0; part < count; ++part)
      parts.push_back(
          {storage, ir::coordinates(ir::flat_index(indices, view->shape) * count + part, storage->shape)});
    return parts;
  }

  Expr joined(const Expr& load) const {
    if (!storage_of(load->buffer)) return load;
    const std::vector<ir::Access> parts = parts_of(load->buffer, load->args);
    const DType narrow = parts[0].buffer->dtype;
    if (narrow == load->type) return ir::load(parts[0].buffer, parts[0].indices);
    Expr bits = ir::constant(0, unsigned_like(load->type));
    for (int i = 0; i < std::ssize(parts); ++i) {
      const Expr part = reinterpret(ir::load(parts[i].buffer, parts[i].indices), unsigned_like(narrow));
      bits = cast(bits | cast(part, bits->type) << i * bits_of(narrow), bits->type);
    }
    return reinterpret(bits, load->type);
  }

  void store_parts(const ir::Store& store, SourceLocation where, ir::Block& out) const {
    const std::vector<ir::Access> parts = parts_of(store.target.buffer, store.target.indices);
    const DType narrow = parts[0].buffer->dtype;
    const Expr bits = ir::variable("bits", unsigned_like(store.value->type));
    out.push_back({ir::Let{bits, reinterpret(store.value, bits->type)}, where});
    for (int i = 0; i < std::ssize(parts); ++i) {
      const Expr part = cast(bits >> i * bits_of(narrow), unsigned_like(narrow));
      out.push_back({ir::Store{parts[i], reinterpret(part, narrow)}, where});
    }
  }

  void redirect(ir::Stmt stmt, ir::Block& out) const {
    rewrite_loads(stmt, [&](const Expr& load) { return joined(load); });
    const auto retyped = [&](const ir::Buffer& buffer) {
      return storage_of(buffer) && storage_of(buffer)->dtype != buffer->dtype;
    };
    if (const auto* store = stmt.as<ir::Store>(); store != nullptr && retyped(store->target.buffer))
      return store_parts(*store, stmt.where, out);
    ir::visit_fields(stmt, {.memory = [&](ir::Buffer& buffer, Indices& indices, ir::Effect) {
                       if (retyped(buffer)) {
                         fail_at<CompileError>(stmt.where,
                                               "'{}' shares its memory with another type, so it takes only "
                                               "loads, stores and tile operations; use a tile of its own",
                                               buffer->name);
                       }
                       if (!storage_of(buffer)) return;
                       const ir::Access place = parts_of(buffer, indices).front();
                       buffer = place.buffer;
                       indices = place.indices;
                     }});
    out.push_back(std::move(stmt));
  }

  Context& context_;
  /// By the tile that has views.
  std::map<ir::Buffer, ir::Buffer> storage_;
  std::map<ir::Buffer, ir::Buffer> stand_ins_;
};

void apply(const ir::TensorAnnotation& annotation, ir::Block& body) {
  const ir::Buffer& tensor = annotation.tensor;
  const ir::Buffer storage = annotation.storage ? annotation.storage : tensor;
  const bool is_direct = annotation.place.empty();
  if (!is_direct || annotation.outside.defined())
    expand_copies(body, [&](const ir::Buffer& buffer) { return buffer == tensor; });
  const auto place_of = [&](const Indices& indices) {
    ir::Substitution element;
    for (size_t axis = 0; axis < annotation.indices.size(); ++axis)
      element.emplace_back(annotation.indices[axis], cast(indices[axis], annotation.indices[axis]->type));
    Indices place = is_direct ? indices : annotation.place;
    for (Expr& index : place) index = ir::substitute(index, element);
    return place;
  };
  const Expr outside = annotation.outside.defined() ? annotation.outside : ir::constant(0, tensor->dtype);
  ir::transform(body, [&](ir::Stmt&& stmt, ir::Block& out) {
    rewrite_loads(stmt, [&](const Expr& load) {
      if (load->buffer != tensor) return load;
      const Expr value = ir::load(storage, place_of(load->args));
      const bool needs_own_mask = !is_direct || annotation.outside.defined();
      return needs_own_mask ? if_then_else(ir::is_inside(load->args, tensor->shape), value, outside) : value;
    });
    Expr inside = true;
    ir::visit_fields(stmt, {.memory = [&](ir::Buffer& buffer, Indices& indices, ir::Effect) {
                       if (buffer != tensor) return;
                       if (!is_direct) inside = inside && ir::is_inside(indices, tensor->shape);
                       buffer = storage;
                       indices = place_of(indices);
                     }});
    // A statement that is skipped gives 0.
    for (const ir::Use& use : ir::is_constant(inside, 1) ? std::vector<ir::Use>{} : ir::direct_uses(stmt)) {
      if (use.writes && !use.reads && use.buffer->space == ir::Space::Local)
        out.push_back({ir::Store{{use.buffer, use.indices}, ir::constant(0, use.buffer->dtype)}, stmt.where});
    }
    append_if(out, inside, {std::move(stmt)});
  });
}

void check_alignment(const ir::Buffer& view, const Context& context) {
  if (!view->viewed || view->parameter < 0) return;
  if (context.options.alignments.at(view->parameter) >= bytes_of(view->dtype)) return;
  fail_at<CompileError>(view->where,
                        "this view of '{}' as {} needs the tensor's address and rows aligned to {} bytes",
                        view->viewed->name, name_of(view->dtype), bytes_of(view->dtype) <= 4 ? 4 : 16);
}

}  // namespace

void resolve_views(Context& context) {
  for (const ir::Use& use : ir::uses_in(context.kernel.body)) check_alignment(use.buffer, context);
  for (const ir::TensorAnnotation& annotation : context.kernel.annotations)
    apply(annotation, context.kernel.body);
  TileViews(context).run();
}

}  // namespace tilewright::passes
