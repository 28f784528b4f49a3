#pragma once

#include "passes/context.h"

namespace tilewright::passes {

/// While it lives, the context speaks of the statement's threads if that is a Team.
class TeamScope {
 public:
  TeamScope(Context& context, const ir::Stmt& stmt);
  TeamScope(const TeamScope&) = delete;
  TeamScope& operator=(const TeamScope&) = delete;
  ~TeamScope();

 private:
  Context& context_;
  int first_thread_;
  int threads_;
  Expr warp_;
  Expr thread_;
};

/// As ir::transform, with each statement's TeamScope in force.
void transform_in_teams(Context& context, ir::Block& block,
                        const std::function<void(ir::Stmt&&, ir::Block&)>& rule);
/// As ir::walk, likewise.
void walk_in_teams(Context& context, const ir::Block& block,
                   const std::function<void(const ir::Stmt&)>& visit);

/// The registers that each of a block's threads can start with. Each scheduler has an even share of both.
int registers_each(int threads, const arch::Target& target);

/// What a producer's warp group keeps beside this many consumer threads, and the most that each of those
/// gets.
int producer_registers(int consumers);
int consumer_registers(int consumers, const arch::Target& target);

}  // namespace tilewright::passes
