#include "lang/diagnosis.h"

#include "ir/printer.h"
#include "lang/regions.h"
#include "support/diagnostics.h"

namespace tilewright::lang {
namespace {

constexpr size_t kLongestMessage = 4096;

void check_message(const Builder& builder, const std::string& message) {
  if (message.size() > kLongestMessage) {
    fail_at<CompileError>(builder.where(), "a message has {} bytes, and the most is {}; shorten it",
                          message.size(), kLongestMessage);
  }
  if (message.find('\0') != std::string::npos)
    fail_at<CompileError>(builder.where(), "a message cannot hold a null character; remove it");
}

}  // namespace

void print_value(Builder& builder, const std::string& message, const Expr& value) {
  check_message(builder, message);
  if (!value.defined()) return builder.add(ir::Print{{message}});
  builder.add(ir::Print{{(message.empty() ? ir::to_text(value) : message) + " = ", ""}, {ir::settle(value)}});
}

void print_elements(Builder& builder, const std::string& message, const Operand& region, int thread) {
  check_message(builder, message);
  const Box box = resolve_box(region, builder.where());
  const bool is_private = box.buffer->space == ir::Space::Local;
  if (const int threads = is_private ? INT32_MAX : builder.block_threads("printing a tile");
      thread >= threads)
    fail_at<CompileError>(builder.where(), "thread {} cannot print, since the block has {}", thread, threads);
  builder.begin_step("print");
  builder.begin_if(is_private ? Expr(true) : builder.thread_index() == thread);
  std::vector<Expr> offsets;
  for (const Expr& extent : box.squeezed())
    offsets.push_back(builder.begin_loop(0, extent, 1, 0, false, "i"));
  ir::Print line{{(message.empty() ? "" : message + " ") + box.buffer->name + "["}, box.element(offsets)};
  line.texts.resize(std::max<size_t>(line.values.size(), 1), ", ");
  if (!line.values.empty()) line.texts.emplace_back();
  line.texts.back() += "] = ";
  line.values.push_back(builder.load(box.buffer, line.values));
  line.texts.emplace_back();
  builder.add(std::move(line));
  for (size_t open = 0; open < offsets.size() + 2; ++open) builder.end();
}

void require(Builder& builder, const Expr& condition, const std::string& message, bool assumed) {
  check_message(builder, message);
  builder.add(
      ir::Assert{cast(condition, DType::Bool), message.empty() ? ir::to_text(condition) : message, assumed});
}

}  // namespace tilewright::lang
