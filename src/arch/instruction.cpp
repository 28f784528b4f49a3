#include "arch/instruction.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "arch/families.h"
#include "support/diagnostics.h"

namespace tilewright::arch {
namespace {

bool covers(const layout::Layout& layout, int rows, int columns, DType type, int lanes) {
  return layout.rank() == 2 && layout.extent(0) == rows && layout.extent(1) == columns &&
         layout.size(layout::Input::Thread) == lanes && layout.size(layout::Input::Offset) == 1 &&
         layout.size(layout::Input::Register) * bits_of(type) % 32 == 0;
}

class Catalogue {
 public:
  Catalogue() {
    families_.push_back(mma_sync_instructions());
    families_.push_back(wgmma_instructions());
    for (const auto& family : families_) {
      for (const Instruction& record : family) {
        check_record(record);
        for (const std::string& target : record.targets) by_target_[target].push_back(&record);
      }
    }
  }

  std::span<const Instruction* const> of(std::string_view target) const {
    const auto found = by_target_.find(target);
    if (found == by_target_.end()) return {};
    return found->second;
  }

 private:
  std::vector<std::vector<Instruction>> families_;
  std::map<std::string_view, std::vector<const Instruction*>> by_target_;
};

const Instruction* lookup(std::string_view name, const Target& target) {
  const auto records = instructions_for(target);
  const auto found = std::ranges::find(records, name, &Instruction::name);
  return found == records.end() ? nullptr : *found;
}

// Names are a mnemonic, a shape and then types, so a slip in one part leaves both ends intact.
std::ptrdiff_t likeness(std::string_view x, std::string_view y) {
  return (std::mismatch(x.begin(), x.end(), y.begin(), y.end()).first - x.begin()) +
         (std::mismatch(x.rbegin(), x.rend(), y.rbegin(), y.rend()).first - x.rbegin());
}

}  // namespace

void check_record(const Instruction& r) {
  const bool consistent = covers(r.a, r.m, r.k, r.a_type, r.lanes) &&
                          covers(r.d, r.m, r.n, r.d_type, r.lanes) &&
                          (r.b ? covers(*r.b, r.k, r.n, r.b_type, r.lanes) : r.asynchronous) &&
                          r.cycles > 0 && !r.targets.empty();
  if (!consistent) internal_error(fmt::format("the record of {} contradicts itself", r.name));
}

std::span<const Instruction* const> instructions_for(const Target& target) {
  static const Catalogue catalogue;
  return catalogue.of(target.name);
}

const Instruction& find_instruction(std::string_view name, const Target& target) {
  if (const Instruction* record = lookup(name, target)) return *record;
  for (const Target& other : targets()) {
    if (const Instruction* record = lookup(name, other)) {
      fail<ArgumentError>("{} lacks the instruction '{}'; it needs {}", target.name, name,
                          fmt::join(record->targets, " or "));
    }
  }
  const auto records = instructions_for(target);
  if (records.empty()) fail<ArgumentError>("{} has no matrix instructions, so no '{}'", target.name, name);
  const Instruction* nearest =
      std::ranges::max(records, {}, [&](const Instruction* record) { return likeness(record->name, name); });
  fail<ArgumentError>("{} has no instruction '{}'; the nearest is '{}'", target.name, name, nearest->name);
}

}  // namespace tilewright::arch
