#pragma once

#include <set>

#include "ir/stmt.h"

namespace tilewright::passes {

/// The tiles and tensors whose accesses a program can order with its own barriers, before lowering. It cannot
/// put one inside a pipeline, or between the statements that one of its lines expands into.
std::set<ir::Buffer> orderable_by_program(const ir::Block& body);

}  // namespace tilewright::passes
