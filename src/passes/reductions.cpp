#include "passes/reductions.h"

#include <numeric>

#include "ir/reductions.h"
#include "passes/statements.h"

namespace tilewright::passes {
namespace {

using Position = layout::Position<Expr>;

class ReductionLowering {
 public:
  ReductionLowering(const ir::Reduce& reduce, SourceLocation where, Context& context)
      : reduce_(reduce),
        where_(where),
        context_(context),
        source_(context.layouts.at(reduce.source.buffer)),
        result_(context.layouts.at(reduce.target.buffer)),
        sums_(reduce.target.buffer) {
    split_thread_digits();
  }

  ir::Block run() {
    ir::Block body = each_result([&](const Expr& slot) {
      return store(slot, ir::identity_of(reduce_.kind, sums_->dtype, reduce_.propagate_nan));
    });
    append(body, within_thread());
    for (const int mask : shuffle_masks_) {
      append(body, each_result([&](const Expr& slot) {
               const Expr other = ir::variable("other", sums_->dtype);
               ir::Block exchange{{ir::Let{other, ir::shuffle_xor(sum(slot), mask)}}};
               append(exchange, store(slot, combine(sum(slot), other)));
               return exchange;
             }));
    }
    ir::Block steps{step("reduce", std::move(body), where_)};
    if (sharers_ > 1) append(steps, through_shared_memory());
    return steps;
  }

 private:
  /// Bits of the lane are combined by shuffles. The rest of the axis's thread digits number the sharers.
  void split_thread_digits() {
    const int lanes = context_.threads % context_.target.lanes == 0 ? context_.target.lanes : 1;
    for (size_t i = 0; i < source_.digits().size(); ++i) {
      const layout::Digit& digit = source_.digits()[i];
      if (digit.input != Input::Thread || digit.axis != reduce_.axis) continue;
      int64_t weight = source_.weight(i);
      int64_t extent = digit.extent;
      for (; is_power_of_two(weight) && weight < lanes && extent % 2 == 0; weight *= 2, extent /= 2) {
        shuffle_masks_.push_back(static_cast<int>(weight));
        speaks_ = speaks_ && context_.thread / weight % 2 == 0;
      }
      sharer_ = sharer_ + context_.thread / weight % extent * sharers_;
      sharers_ *= extent;
    }
    for (size_t i = 0; i < source_.digits().size(); ++i) {
      if (source_.digits()[i].axis != layout::kReplicated) continue;
      speaks_ = speaks_ && source_.digit_of(Position{.thread = context_.thread}, i) == 0;
    }
  }

  Expr combine(const Expr& a, const Expr& b) const {
    return ir::combine(reduce_.kind, a, b, reduce_.propagate_nan);
  }
  Expr sum(const Expr& slot) const { return ir::load(sums_, {slot}); }
  ir::Block store(const Expr& slot, const Expr& value) const { return {{ir::Store{{sums_, {slot}}, value}}}; }
  ir::Block each_result(const std::function<ir::Block(const Expr&)>& body) const {
    return repeated("r", result_.size(Input::Register), body);
  }

  ir::Block within_thread() const {
    return repeated("r", source_.size(Input::Register), [&](const Expr& slot) {
      std::vector<Expr> element = source_.element_at(Position{slot, context_.thread});
      Expr inside = true;
      for (size_t axis = 0; axis < element.size(); ++axis)
        inside = inside && element[axis] < reduce_.source.extents[axis];
      element.erase(element.begin() + reduce_.axis);
      const Expr target = result_.position_of(element).slot;
      Expr value = cast(ir::load(reduce_.source.buffer, {slot}), sums_->dtype);
      if (takes_magnitude(reduce_.kind)) value = abs(value);
      ir::Block body;
      append_if(body, inside, store(target, combine(sum(target), value)));
      return body;
    });
  }

  ir::Block through_shared_memory() {
    std::vector<int64_t> shape{sharers_};
    for (int axis = 0; axis < result_.rank(); ++axis) shape.push_back(result_.extent(axis));
    const ir::Buffer parts =
        context_.add_shared(sums_->name + "_parts", sums_->dtype, shape, Lifetime::Transient, where_);
    const auto place = [&](const Expr& sharer, const Expr& slot) {
      std::vector<Expr> indices = result_.element_at(Position{slot, context_.thread});
      indices.insert(indices.begin(), sharer);
      return indices;
    };
    ir::Block publish;
    append_if(publish, speaks_, each_result([&](const Expr& slot) -> ir::Block {
                return {{ir::Store{{parts, place(sharer_, slot)}, sum(slot)}}};
              }));
    ir::Block gather = each_result([&](const Expr& slot) {
      ir::Block body = store(slot, ir::load(parts, place(0, slot)));
      append(body, repeated("part", sharers_ - 1, [&](const Expr& part) {
               return store(slot, combine(sum(slot), ir::load(parts, place(part + 1, slot))));
             }));
      return body;
    });
    return {step("share partial results", std::move(publish), where_),
            step("combine them", std::move(gather), where_)};
  }

  const ir::Reduce& reduce_;
  SourceLocation where_;
  Context& context_;
  const Layout source_;
  const Layout result_;
  const ir::Buffer sums_;
  std::vector<int> shuffle_masks_;
  /// How many groups of threads hold distinct parts of a row after the shuffles, and which this thread is in.
  int64_t sharers_ = 1;
  Expr sharer_ = ir::constant(0);
  /// One thread of those that hold the same partial result.
  Expr speaks_ = true;
};

}  // namespace

Layout reduced_layout(const Layout& source, int axis) {
  std::vector<int> axes(source.rank() - 1);
  std::iota(axes.begin(), axes.end(), 0);
  axes.insert(axes.begin() + axis, layout::kReplicated);
  return source.project(axes, source.rank() - 1);
}

ir::Block lower_reduction(const ir::Reduce& reduce, SourceLocation where, Context& context) {
  return ReductionLowering(reduce, where, context).run();
}

}  // namespace tilewright::passes
