#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "sim/code.h"

namespace tilewright::sim {

/// Flattens expressions, and gives registers and memory to the statements around them.
class CodeBuilder {
 public:
  CodeBuilder(const ir::Kernel& kernel, const arch::Target& target, const Launch& launch);

  /// The source line of what is emitted from now on.
  SourceLocation where;

  /// Returns the operation's index.
  uint32_t emit(Operation operation);
  /// Makes that operation jump to the next one emitted.
  void land(uint32_t operation);

  Register value(const Expr& e);
  /// `otherwise` if `e` is undefined.
  Register value_or(const Expr& e, uint64_t otherwise);
  Register constant(uint64_t bits);
  Place place(const ir::Access& access);
  Array& array(const ir::Buffer& buffer);
  const MatrixPlan& plan(const arch::Instruction& instruction);
  void bind(const Expr& variable, Register value);

  /// Registers are handed back when the scope that they were taken in ends; so are variables' names.
  struct Scope {
    size_t registers;
    size_t bindings;
  };
  Scope open() const;
  /// `survivor` passes to the enclosing scope.
  void close(Scope scope, std::optional<Register> survivor = {});
  Register take(bool uniform);

  /// What `taken` emits runs in the lanes where `condition` holds, and what `other` emits in the rest.
  void branch(Register condition, const std::function<void()>& taken, const std::function<void()>& other);

  Code finish();

 private:
  Register fresh(bool uniform);
  /// A fixed register holds one value for as long as its warp runs.
  Register fresh_fixed(bool uniform);
  bool is_fixed(Register r) const { return fixed_.contains(r.at); }
  /// Gives the operation its result's register. One on fixed registers moves to the prologue, once.
  Register emit_pure(Operation operation, bool uniform);
  Register varying(Register value);
  Register flatten(const Expr& e);
  Register lookup(const Expr& variable) const;
  Register load(const Expr& e);
  Register checked(const Expr& e);
  Register shuffle(const Expr& e);
  Register conditional(const Expr& e);
  Register sum(const Expr& e);
  Register division(const Expr& e);
  Register compute(const Expr& e, ir::Op op, std::vector<Register> operands);

  const ir::Kernel& kernel_;
  const arch::Target& target_;
  const Launch& launch_;
  Code code_;
  std::vector<Register> taken_;
  /// Indexed by Register::step.
  std::array<std::vector<Register>, 2> spare_;
  std::unordered_set<uint32_t> fixed_;
  std::unordered_map<uint64_t, Register> constants_;
  /// By lane loop and operands.
  std::map<std::tuple<uintptr_t, uint32_t, uint32_t, uint32_t>, Register> hoisted_;
  std::vector<std::pair<uint64_t, Register>> bindings_;
  /// Nodes that the current statement has computed in all of the active lanes.
  std::vector<std::pair<Expr, Register>> computed_;
  std::unordered_map<const ir::BufferNode*, Array*> arrays_;
};

}  // namespace tilewright::sim
