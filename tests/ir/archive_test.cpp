#include "ir/archive.h"

#include "support/helpers.h"
#include "support/programs.h"
#include "tilewright/kernel.h"

namespace tilewright::ir {
namespace {

Program copy_of(const Program& program) {
  return Program(std::make_shared<Function>(unarchive(archive(program.function()))));
}

Program product() {
  return lang::program("product", [] {
    const lang::Buffer a = lang::tensor("A", {128, 64}, DType::Float16);
    const lang::Buffer c = lang::tensor("C", {128, 128}, DType::Float32);
    lang::kernel({1}, 128, [&](const Expr&) {
      const lang::Buffer tile = lang::alloc_shared("tile", {128, 64}, DType::Float16);
      const lang::Buffer sums = lang::alloc_fragment("sums", {128, 128}, DType::Float32);
      lang::copy(a, tile);
      lang::clear(sums);
      lang::gemm(tile, tile, sums, {.transpose_b = true});
      lang::copy(sums, c);
    });
  });
}

TEST(Archive, ACopyCompilesToTheSameSource) {
  for (const Program& program : {test::scale_program(), product()}) {
    for (const char* target : {"sm_90a", "gfx942"}) {
      const CompileOptions options{target, "sim"};
      EXPECT_EQ(compile(copy_of(program), options).source(), compile(program, options).source());
    }
  }
}

TEST(Archive, BuildingAgainGivesTheSameBytes) {
  EXPECT_EQ(archive(product().function()), archive(product().function()));
  EXPECT_EQ(archive(copy_of(product()).function()), archive(product().function()));
}

TEST(Archive, RefusesBytesThatAreCutShort) {
  const std::string bytes = archive(test::scale_program().function());
  for (size_t size = 0; size < bytes.size(); size += 37)
    EXPECT_THROW(unarchive(bytes.substr(0, size)), ArgumentError);
}

}  // namespace
}  // namespace tilewright::ir
