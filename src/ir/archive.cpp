#include "ir/archive.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "ir/stated_layout.h"
#include "support/archive.h"

// A shared node is written where it is first met, and by its number afterwards. Identities belong to one
// process and only their order matters, so they travel as ranks.
namespace tilewright::ir {
namespace {

constexpr int kNull = -1;

/// Null unless the node has one.
uint64_t* identity_of(ExprNode& node) { return node.op == Op::Variable ? &node.bits : nullptr; }
uint64_t* identity_of(BufferNode& node) { return &node.identity; }
uint64_t* identity_of(StatedLayout& /*node*/) { return nullptr; }

class Writer : public ByteWriter {
 public:
  Writer(Locations locations, std::map<uint64_t, uint64_t>& ranks) : locations_(locations), ranks_(ranks) {}

  void special(Expr& value) { shared(value.operator->()); }
  template <class Node>
  void special(std::shared_ptr<const Node>& node) {
    shared(node.get());
  }
  void special(SourceLocation& where) {
    const SourceLocation kept = locations_ == Locations::Keep ? where : SourceLocation{};
    write(std::string(kept.file));
    write(kept.line);
  }
  void special(layout::Layout& layout) {
    write(layout.rank());
    write(layout.digits());
  }
  /// As a target that has it, and its place among that target's.
  void special(const arch::Instruction*& instruction) {
    write(instruction != nullptr ? instruction->targets.front() : std::string());
    if (instruction == nullptr) return;
    const auto all = arch::instructions_for(arch::find_target(instruction->targets.front()));
    const auto found = std::find(all.begin(), all.end(), instruction);
    ensure(found != all.end(), "an instruction is listed for its first target");
    write(static_cast<int>(found - all.begin()));
  }

 private:
  template <class T>
  void write(T value) {
    transfer(*this, value);
  }

  template <class Node>
  void shared(const Node* node) {
    if (node == nullptr) return write(kNull);
    const auto [entry, is_new] = numbers_.emplace(node, static_cast<int>(numbers_.size()));
    write(entry->second);
    if (!is_new) return;
    Node copy = *node;
    if (uint64_t* identity = identity_of(copy)) *identity = ranks_[*identity];
    transfer(*this, copy);
  }

  Locations locations_;
  std::map<uint64_t, uint64_t>& ranks_;
  std::unordered_map<const void*, int> numbers_;
};

class Reader : public ByteReader {
 public:
  explicit Reader(std::string_view source) : ByteReader{source} {
    std::size_t size = 0;
    count(size);
    identities_.resize(size);
    std::generate(identities_.begin(), identities_.end(), next_identity);
  }

  void special(Expr& value) { value = Expr(shared<ExprNode>()); }
  template <class Node>
  void special(std::shared_ptr<const Node>& node) {
    node = shared<Node>();
  }
  void special(SourceLocation& where) {
    where.file = intern_path(read<std::string>());
    where.line = read<int>();
  }
  void special(layout::Layout& layout) {
    const int rank = read<int>();
    layout = layout::Layout(rank, read<std::vector<layout::Digit>>());
  }
  void special(const arch::Instruction*& instruction) {
    const auto target = read<std::string>();
    instruction = target.empty() ? nullptr : arch::instructions_for(arch::find_target(target))[read<int>()];
  }

  template <class T>
  T read() {
    T value{};
    transfer(*this, value);
    return value;
  }

 private:
  template <class Node>
  std::shared_ptr<const Node> shared() {
    const int number = read<int>();
    if (number == kNull) return nullptr;
    if (number < std::ssize(nodes_)) return std::static_pointer_cast<const Node>(nodes_.at(number));
    auto node = std::make_shared<Node>();
    nodes_.push_back(node);
    transfer(*this, *node);
    if (uint64_t* identity = identity_of(*node)) *identity = identities_.at(*identity);
    return node;
  }

  std::vector<uint64_t> identities_;
  std::vector<std::shared_ptr<const void>> nodes_;
};

}  // namespace

std::string archive(const Function& function, Locations locations) {
  auto& source = const_cast<Function&>(function);
  std::map<uint64_t, uint64_t> ranks;
  Writer finding_identities(locations, ranks);
  transfer(finding_identities, source);
  std::size_t count = 0;
  for (auto& [identity, rank] : ranks) rank = count++;

  Writer writer(locations, ranks);
  writer.count(count);
  transfer(writer, source);
  return std::move(writer.bytes);
}

Function unarchive(std::string_view bytes) { return Reader(bytes).read<Function>(); }

}  // namespace tilewright::ir
