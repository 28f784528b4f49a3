// The builder's annotations of layouts. Each is enumerated, and restated in the layout algebra if it can be.
#include <algorithm>
#include <numeric>

#include "ir/stated_layout.h"
#include "lang/builder_state.h"
#include "lang/index_table.h"
#include "layout/tiles.h"

namespace tilewright::lang {
namespace {

using layout::Digit;
using layout::Input;
using layout::Layout;

constexpr int kChunkBytes = 16;

bool places_alike(const Layout& candidate, const IndexTable& table, const IndexTable::Flat& offsets) {
  for (int64_t number = 0; number < table.points(); ++number) {
    if (candidate.position_of(table.point(number)).offset != offsets.values[number]) return false;
  }
  return true;
}

/// Fills in `known` if the tile is row-major or swizzled as the compiler would do it.
void recognise(const ir::Buffer& tile, const IndexTable& table, const IndexTable::Flat& offsets,
               ir::StatedLayout& stated) {
  const std::vector<int64_t> shape = tile->extents();
  const int element = bytes_of(tile->dtype);
  for (const int panel : {0, 32, 64, 128}) {
    if (panel != 0 && (shape.size() < 2 || shape.end()[-2] % 8 != 0 || shape.back() * element % panel != 0))
      return;
    Layout candidate = panel != 0 ? layout::swizzled(shape, element, panel) : layout::row_major(shape);
    if (!places_alike(candidate, table, offsets)) continue;
    stated.known = std::move(candidate);
    stated.panel_bytes = panel;
    return;
  }
}

/// The longest aligned run, up to `limit`, that is always stored consecutively from a multiple of its length.
int64_t aligned_run(const std::vector<int64_t>& offsets, int64_t limit) {
  int64_t run = limit;
  for (int64_t number = 0; number < std::ssize(offsets); ++number) {
    while (number % run == 0 ? offsets[number] % run != 0 : offsets[number] != offsets[number - 1] + 1)
      run /= 2;
  }
  return run;
}

/// Which element each register slot of each thread holds.
class Holdings {
 public:
  Holdings(const IndexTable& table, int rank) : table_(table), rank_(rank) {
    const IndexTable::Flat threads = table.flatten(0, 1);
    const IndexTable::Flat places =
        table.results() > 1 ? table.flatten(0, table.results()) : in_order(threads);
    sizes_ = {places.size / threads.size, threads.size};
    if (places.size <= table.points()) table.require_one_to_one(places);
    if (places.size != table.points()) {
      table.refuse(
          fmt::format("spreads {} elements over {} threads of {} slots; each thread from 0 must hold "
                      "equally many, in slots from 0 without gaps",
                      table.points(), sizes_.thread, sizes_.slot));
    }
    numbers_.resize(places.size);
    for (int64_t number = 0; number < table.points(); ++number) numbers_[places.values[number]] = number;
  }

  int64_t threads() const { return sizes_.thread; }

  /// The same map as mixed-radix digits.
  Layout as_layout() const {
    std::vector<Digit> digits;
    for (const Input input : {Input::Register, Input::Thread}) {
      for (int64_t weight = 1; weight < sizes_[input]; weight *= digits.back().extent)
        digits.push_back(digit_at(input, weight));
    }
    if (!tile_their_axes(digits)) refuse_irregular();
    Layout result(rank_, std::move(digits));
    for (int64_t place = 0; place < std::ssize(numbers_); ++place) {
      const layout::Position<int64_t> position{place % sizes_.slot, place / sizes_.slot};
      if (result.element_at(position) != element_at(position)) refuse_irregular();
    }
    return result;
  }

 private:
  /// Each thread keeps its elements in row-major order.
  static IndexTable::Flat in_order(const IndexTable::Flat& threads) {
    std::vector<int64_t> held(threads.size, 0);
    IndexTable::Flat places;
    for (const int64_t thread : threads.values) places.values.push_back(held[thread]++);
    const int64_t slots = std::ranges::max(held);
    for (size_t i = 0; i < places.values.size(); ++i) places.values[i] += threads.values[i] * slots;
    places.size = threads.size * slots;
    return places;
  }

  std::vector<int64_t> element_at(const layout::Position<int64_t>& position) const {
    std::vector<int64_t> element = table_.point(numbers_[position.thread * sizes_.slot + position.slot]);
    element.resize(rank_);
    return element;
  }

  /// The longest digit that starts at `weight`.
  Digit digit_at(Input input, int64_t weight) const {
    const auto after = [&](int64_t steps) {
      layout::Position<int64_t> position;
      position[input] = steps * weight;
      return element_at(position);
    };
    Digit digit{input, 2};
    const std::vector<int64_t> step = after(1);
    if (const auto moved = std::ranges::find_if(step, [](int64_t x) { return x != 0; });
        moved != step.end()) {
      digit.axis = static_cast<int>(moved - step.begin());
      digit.stride = *moved;
    }
    const int64_t remaining = sizes_[input] / weight;
    for (; digit.extent < remaining; ++digit.extent) {
      std::vector<int64_t> expected = step;
      for (int64_t& index : expected) index *= digit.extent;
      if (after(digit.extent) != expected) break;
    }
    const bool copies_in_one_thread = digit.axis == layout::kReplicated && input == Input::Register;
    if (remaining % digit.extent != 0 || copies_in_one_thread) refuse_irregular();
    return digit;
  }

  bool tile_their_axes(std::vector<Digit> digits) const {
    std::ranges::sort(digits, {}, &Digit::stride);
    std::vector<int64_t> covered(rank_, 1);
    for (const Digit& digit : digits) {
      if (digit.axis == layout::kReplicated) continue;
      if (digit.stride != covered[digit.axis]) return false;
      covered[digit.axis] *= digit.extent;
    }
    return true;
  }

  [[noreturn]] void refuse_irregular() const {
    table_.refuse(
        "is too irregular for a fragment: its thread and slot must be sums of digits such as (i // 4 % 8) * "
        "2, "
        "with each copy in another thread; leave it to the compiler, or use a shared tile");
  }

  const IndexTable& table_;
  int rank_;
  layout::Position<int64_t> sizes_;
  /// The table's point at thread * slots + slot.
  std::vector<int64_t> numbers_;
};

void require_unstated(const ir::Buffer& tile, ir::Space space, SourceLocation where) {
  if (tile->space != space) {
    fail_at<CompileError>(
        where,
        "'{}' cannot take this layout: a shared tile or a tensor takes a map to indices (Layout), a "
        "fragment one to threads and slots (Fragment), and other buffers take none",
        tile->name);
  }
  if (tile->viewed)
    fail_at<CompileError>(where, "'{}' is a view; give the layout to the tile itself", tile->name);
  if (tile->stated) {
    fail_at<CompileError>(where, "'{}' has a layout already, from line {}; give it only one", tile->name,
                          tile->stated->where.line);
  }
}

void attach(const ir::Buffer& tile, ir::StatedLayout stated) {
  std::const_pointer_cast<ir::BufferNode>(tile)->stated =
      std::make_shared<ir::StatedLayout>(std::move(stated));
}

}  // namespace

void Builder::annotate_layout(const ir::Buffer& tile, const IndexFunction& place) {
  const SourceLocation where = state_->where;
  state_->kernel("annotate_layout");
  if (tile->space == ir::Space::Global) return annotate_tensor(tile, place);
  require_unstated(tile, ir::Space::Shared, where);
  const IndexTable table(tile, tile->extents(), place, where);
  const IndexTable::Flat offsets = table.flatten(0, table.results());
  table.require_one_to_one(offsets);
  const int64_t chunk = kChunkBytes / bytes_of(tile->dtype);
  const int64_t row = tile->rank() > 0 ? tile->extents().back() : 1;
  ir::StatedLayout stated{.where = where,
                          .indices = table.variables(),
                          .offset = offsets.expression,
                          .elements = round_up(offsets.size, chunk),
                          .run = aligned_run(offsets.values, std::gcd(chunk, row))};
  recognise(tile, table, offsets, stated);
  attach(tile, std::move(stated));
}

void Builder::annotate_fragment(const ir::Buffer& fragment, const IndexFunction& place, int replicas) {
  const SourceLocation where = state_->where;
  const int threads = state_->kernel("annotate_layout").threads;
  require_unstated(fragment, ir::Space::Fragment, where);
  if (replicas < 1 || replicas > threads)
    state_->refuse("'{}' can have 1 to {} copies, one to a thread, not {}", fragment->name, threads,
                   replicas);
  std::vector<int64_t> box = fragment->extents();
  if (replicas > 1) box.push_back(replicas);
  const IndexTable table(fragment, box, place, where);
  const Holdings holdings(table, fragment->rank());
  if (threads % holdings.threads() != 0) {
    table.refuse(
        fmt::format("uses {} threads, which must divide the block's {}", holdings.threads(), threads));
  }
  const Layout whole =
      holdings.as_layout().repeat(Input::Thread, threads / holdings.threads(), layout::kReplicated);
  attach(fragment, {.where = where, .known = whole.canonical()});
}

}  // namespace tilewright::lang
