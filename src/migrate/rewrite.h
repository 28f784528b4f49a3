#pragma once

#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "migrate/edits.h"
#include "migrate/macro_table.h"
#include "migrate/migrate.h"
#include "migrate/source.h"

namespace tilewright::migrate {

using Names = std::unordered_set<std::string_view>;

/// What one file's rewriting needs to know about all of them.
struct Program {
  MacroTable macros;
  /// `__global__` and `__device__`, and the macros that stand for them.
  Names kernel_marks = {"__global__"};
  Names device_marks = {"__device__"};
  /// What the files seem to declare themselves.
  Names declared;
  /// Variables in device or shared memory that headers declare outside any function.
  Names symbols;
  /// A macro declares a `__shared__` variable, or holds a lambda that would copy one.
  bool macros_hide_captures = false;
};

/// One stream of one file, on its way.
struct Rewrite {
  Program& program;
  const std::string& path;
  const Source& source;
  const Stream& tokens;
  /// Whose body the stream is, if any.
  const Macro* macro;
  /// The output starts by including the compatibility header.
  bool has_header;
  Edits& edits;
  std::vector<Finding>& findings;
  /// As Program::symbols, for this file.
  Names& symbols;
  /// For each token, whether it is in the body of a kernel or device function.
  std::vector<bool> on_device;

  void report(Finding::Kind kind, int line, std::string reason) const {
    findings.push_back({kind, path, line, std::move(reason)});
  }
};

/// Adds to the program's marks.
void find_marks(Program& program, const std::vector<const Source*>& sources);

/// Whether the group that `open` opens belongs to an attribute such as `__launch_bounds__`.
bool is_attribute(const Stream& tokens, int open);

// The passes, in their order.

/// A kernel becomes a host function of the same name that submits its body. Fills `on_device`.
void rewrite_kernels(Rewrite& rewrite);
/// `f<<<grid, block>>>(x)` becomes `(tw_launch(grid, block), f(x))`.
void rewrite_launches(Rewrite& rewrite);
/// Declarations of `__shared__`, `__device__` and `__constant__` variables. Fills `symbols`.
void rewrite_variables(Rewrite& rewrite);
void rewrite_asm_statements(Rewrite& rewrite);
/// Uses of symbols, device `printf`, and the like. Reports the CUDA names that the shipped headers lack.
void rewrite_names(Rewrite& rewrite);

}  // namespace tilewright::migrate
