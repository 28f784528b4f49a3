#include "lang/calls.h"

#include <algorithm>

#include "lang/regions.h"
#include "support/diagnostics.h"

namespace tilewright::lang {
namespace {

bool starts_name(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

/// Such as `scale` or `ops::decode<4, true>`.
bool is_function_name(std::string_view name) {
  return !name.empty() && starts_name(name.front()) && std::ranges::all_of(name, [](char c) {
    return starts_name(c) || std::string_view("0123456789:<>, ").find(c) != std::string_view::npos;
  });
}

/// Generated code keeps a narrow float as its bits, which a user's function would take for an integer.
DType passed_as(DType type) { return is_narrow_float(type) ? DType::Float32 : type; }

void resolve(Builder& builder, ir::Access& address) {
  const ir::Buffer& buffer = address.buffer;
  if (buffer->space == ir::Space::Fragment) {
    fail_at<CompileError>(builder.where(),
                          "the fragment '{}' is spread over the block, so it has no address; use alloc_local "
                          "or alloc_shared",
                          buffer->name);
  }
  if (buffer->space == ir::Space::Shared) {
    const ir::Buffer& tile = buffer->viewed ? buffer->viewed : buffer;
    if (tile->dtype != buffer->dtype) {
      fail_at<CompileError>(
          builder.where(),
          "a view of '{}' as {} has no address; pass the tile's, and convert the pointer in "
          "the function",
          tile->name, name_of(buffer->dtype));
    }
    // The function knows nothing of the swizzle that the compiler would choose.
    if (!tile->stated)
      builder.annotate_layout(tile, [](const std::vector<Expr>& indices) { return indices; });
  }
  address.indices = resolve_indices(buffer, address.indices, builder.where());
}

}  // namespace

Expr call(Builder& builder, std::optional<DType> result, std::string function,
          std::vector<ir::Call::Argument> arguments) {
  if (!is_function_name(function)) {
    fail_at<CompileError>(builder.where(),
                          "'{}' is not a function's name; put any other code in import_source", function);
  }
  for (ir::Call::Argument& argument : arguments) {
    if (argument.value.defined()) {
      argument.value = cast(argument.value, passed_as(argument.value.dtype()));
    } else {
      resolve(builder, argument.address);
    }
  }
  ir::Call node{std::move(function), std::move(arguments)};
  if (result) node.result.buffer = builder.allocate("returned", ir::Space::Local, {}, passed_as(*result));
  builder.add(node);
  return result ? cast(builder.load(node.result.buffer, {}), *result) : Expr();
}

}  // namespace tilewright::lang
