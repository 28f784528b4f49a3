#include "report/report.h"

#include <fmt/format.h>

#include <algorithm>

#include "arch/occupancy.h"
#include "ir/printer.h"
#include "ir/visit.h"
#include "picture/operand.h"
#include "report/registers.h"
#include "report/tile_sections.h"

namespace tilewright::report {
namespace {

Html section(std::string_view heading, const Html& body) {
  return tag("h2", heading) + "\n" + (body.markup().empty() ? tag("p class=\"quiet\"", "None.") : body) +
         "\n";
}

Html registers_text(const Registers& registers, const ir::Kernel& kernel) {
  std::string text = fmt::format("{} a thread", registers.count);
  if (registers.accumulators > 0)
    text += fmt::format(", of which {} are accumulators", registers.accumulators);
  if (registers.scalars > 0) text += fmt::format("; {} scalar", registers.scalars);
  if (kernel.entry_registers > 0)
    text += " at launch; the producer then hands its spare ones to the consumers";
  return text;
}

Html spills_text(const Registers& registers) {
  if (registers.scratch_bytes == 0 && registers.spilled == 0) return tag("span class=\"good\"", "none");
  return tag("span class=\"bad\"",
             fmt::format("{} bytes a thread in scratch memory", registers.scratch_bytes)) +
         (registers.spilled > 0 ? fmt::format(" {} registers spilled", registers.spilled) : "");
}

Html occupancy_text(const ir::Kernel& kernel, int registers, const arch::Target& target) {
  const auto occupancy = arch::occupancy_of({kernel.threads, registers, kernel.shared_bytes}, target);
  if (!occupancy) return "depends on the device";
  return fmt::format("{}{} block{} on a multiprocessor, {} of its {} warps; limited by {}",
                     registers == 0 ? "at most " : "", occupancy->blocks, occupancy->blocks == 1 ? "" : "s",
                     occupancy->warps, occupancy->most_warps, occupancy->limited_by);
}

Html launch_text(const ir::Kernel& kernel) {
  std::string text = fmt::format(", with {} threads a block", kernel.threads);
  if (kernel.cluster > 1) text += fmt::format(", in clusters of {}", kernel.cluster);
  if (kernel.persistent) text += "; persistent, so only as many start as the GPU holds";
  return "a grid of " + tag("code", ir::to_text(kernel.grid)) + text;
}

Html resources(const Subject& subject, const ir::Kernel& kernel, const std::vector<SharedAccess>& accesses) {
  const arch::Target& target = subject.target;
  const auto registers = subject.code ? registers_of(*subject.code, kernel.name, target) : std::nullopt;
  const Html unknown = "unknown: " + (subject.code ? "the compiled code does not say" : subject.why_no_code);
  return table({}, {{"Launch", launch_text(kernel)},
                    {"Shared memory",
                     fmt::format("{} of {} bytes", kernel.shared_bytes, target.shared_bytes_per_block)},
                    {"Banks", verdict(accesses)},
                    {"Registers", registers ? registers_text(*registers, kernel) : unknown},
                    {"Spills", registers ? spills_text(*registers) : "unknown"},
                    {"Occupancy", occupancy_text(kernel, registers ? registers->count : 0, target)}});
}

struct Product {
  SourceLocation where;
  /// Null for a gemm that runs without one.
  const ir::Mma* mma;
};

void find_products(const ir::Block& block, SourceLocation enclosing, std::vector<Product>& found) {
  for (const ir::Stmt& stmt : block) {
    const SourceLocation where = stmt.where.line != 0 ? stmt.where : enclosing;
    if (const auto* mma = stmt.as<ir::Mma>()) found.push_back({where, mma});
    ir::for_each_block(stmt, [&](const ir::Block& body) { find_products(body, where, found); });
  }
}

Row row_of(const Product& product) {
  if (product.mma == nullptr) return {line(product.where), "none: fused multiply-adds", "", "", ""};
  const arch::Instruction& record = *product.mma->instruction;
  const auto home = [](const ir::MmaOperand& operand) {
    return operand.shared ? "shared memory" : "registers";
  };
  return {line(product.where), tag("code", record.name),
          fmt::format("{} x {} x {}", record.m, record.n, record.k),
          fmt::format("{} in {}", name_of(record.a_type), home(product.mma->a)),
          fmt::format("{} in {}", name_of(record.b_type), home(product.mma->b))};
}

/// An asynchronous instruction's operands are as large as the fragments, which are drawn anyway.
Html operand_figures(const arch::Instruction& record, const arch::Target& target) {
  if (record.asynchronous) return {};
  const isa::Instruction instruction =
      isa::instruction(record.name, target.name, {"", record.lanes, record.a_type, record.b_type});
  Html figures;
  for (const char operand : {'A', 'B', 'D'}) {
    picture::Picture drawing = picture::Operand(instruction, operand).picture();
    drawing.title.clear();
    figures += figure(drawing);
  }
  return fold("The lanes of " + tag("code", record.name), figures, /*open=*/false);
}

Html instructions(const ir::Kernel& program, const ir::Kernel& kernel, const arch::Target& target) {
  std::vector<Product> products;
  find_products(kernel.body, kernel.where, products);
  ir::walk(program.body, [&](const ir::Stmt& stmt) {
    const auto is_here = [&](const Product& product) { return product.where.line == stmt.where.line; };
    if (stmt.as<ir::Gemm>() != nullptr && std::ranges::none_of(products, is_here))
      products.push_back({stmt.where, nullptr});
  });
  if (products.empty()) return {};
  std::vector<Row> rows;
  std::vector<const arch::Instruction*> drawn;
  Html figures;
  for (const Product& product : products) {
    rows.push_back(row_of(product));
    if (product.mma == nullptr || std::ranges::count(drawn, product.mma->instruction) > 0) continue;
    drawn.push_back(product.mma->instruction);
    figures += operand_figures(*drawn.back(), target);
  }
  return table({"Line", "Instruction", "M x N x K", "A", "B"}, rows) + figures;
}

Html launch(const Subject& subject, size_t index) {
  const ir::Kernel& kernel = subject.lowered.kernels[index];
  const std::vector<SharedAccess> accesses = shared_accesses(kernel, subject.target);
  const std::string of = subject.lowered.kernels.size() > 1 ? " of " + kernel.name : "";
  return section("Resources" + of, resources(subject, kernel, accesses)) +
         section("Instructions" + of, instructions(subject.program.kernels[index], kernel, subject.target)) +
         section("Fragments" + of, fragments_section(kernel, subject.target)) +
         section("Shared tiles" + of, shared_section(kernel, accesses, subject.target));
}

Html remarks(const Subject& subject) {
  Html items;
  for (const std::string& remark : subject.remarks) items += tag("li", remark);
  return subject.remarks.empty() ? items : tag("ul", items);
}

}  // namespace

std::string to_element(const Subject& subject) {
  Html body = tag("h1", subject.program.name + tag("span class=\"quiet\"", " on " + subject.target.name));
  for (size_t index = 0; index < subject.lowered.kernels.size(); ++index) body += launch(subject, index);
  body += section("Remarks", remarks(subject));
  body +=
      section("Source", fold("The tile program", tag("pre", ir::to_text(subject.program)), /*open=*/true) +
                            fold("The generated source", tag("pre", subject.source), /*open=*/false));
  return tag("div class=\"tilewright\"", style() + body).markup();
}

std::string to_page(const Subject& subject) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
{}
</head>
<body style="margin: 16px 20px 48px">
{}
</body>
</html>
)",
                     tag("title", subject.program.name + " on " + subject.target.name).markup(),
                     to_element(subject));
}

}  // namespace tilewright::report
