#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "invariants.h"

namespace tilewright::migrate {
namespace {

const std::string kProgram = R"cuda(#include <cuda_fp16.h>
#define OP(name, d, a) asm("{ .reg .pred p; setp.ne.b32 p, %1, 0; @p " #name " %0, %1; }" : "+r"(d) : "r"(a))
__constant__ float table[2] = {1e-3f, 0x1p+4};
/* 'é' */ template <int N> __global__ void k(int* p, char c = '\'') {
  __shared__ half a[N][8], b[2];  // "
  OP(neg.s32, p[0], p[1'0]);
#if N > 1
  asm volatile("ld.shared.v2.u32 {%0, _}, [%1+8];\n\tbar.sync 0;" : "=r"(p[2]) : "r"(p[3]) : "memory");
#endif
  [=] { printf("%f", table[0]); }();
}
int main() { ::k<(2 > 1)><<<dim3(1, 2), 32>>>(nullptr); }
)cuda";

const std::string kPtx =
    "{ .reg .pred p, q<2>; L: setp.lt.and.s32 p|q0, %0, -0x1F, !q1; @!p bra L; /* ; */ add.f32 %1, "
    "0f3F800000, 1.5e-3;"
    "st.global.v2.b16 [%2+-4], {%3, %3}; mov.u32 %0, %%tid.x; }";

std::string mutated(std::string text, std::mt19937& random) {
  const auto below = [&](size_t limit) { return random() % limit; };
  for (size_t edits = 1 + below(3); edits > 0 && !text.empty(); --edits) {
    const size_t at = below(text.size());
    switch (below(4)) {
      case 0: text.erase(at, 1 + below(12)); break;
      case 1: text.insert(at, text.substr(below(text.size()), 1 + below(24))); break;
      case 2: text[at] = "\"'\\\n#(){}<>;:%,R"[below(16)]; break;
      default: text.resize(at);
    }
  }
  return text;
}

std::vector<std::string> texts_of(const std::string& source) {
  const Tokens tokens = tokenize(source);
  std::vector<std::string> texts;
  for (const Token& token : tokens.code) texts.emplace_back(token.text);
  for (const Directive& directive : tokens.directives) {
    for (const Token& token : directive.tokens) texts.emplace_back(token.text);
    texts.push_back(std::to_string(directive.position));
  }
  return texts;
}

std::string output_of(const std::string& source) {
  const Migration migration = migrate({{"a.cu", source}});
  EXPECT_TRUE(migration.findings.empty()) << migration.findings[0].text();
  return migration.sources.empty() ? "" : migration.sources[0].output.text;
}

TEST(MigrateProperties, DamagedInputBreaksNoRule) {
  std::mt19937 random(1);
  for (int i = 0; i < 4000; ++i) {
    const std::string text = mutated(i % 2 == 0 ? kProgram : kPtx, random);
    ASSERT_STREQ(check_all(text), nullptr) << text;
  }
}

TEST(MigrateProperties, ACacheHintNeedsItsOperand) {
  EXPECT_THROW(translate_ptx("cp.async.commit_group.L2::cache_hint;", {}), PtxError);
  EXPECT_STREQ(check_ptx("cp.async.commit_group.L2::cache_hints;"), nullptr);
}

TEST(MigrateProperties, LineContinuationsAnywhereChangeNoTokenOfTheOutput) {
  const std::vector<std::string> expected = texts_of(output_of(kProgram));
  std::mt19937 random(2);
  for (int i = 0; i < 300; ++i) {
    std::string text;
    for (const char c : kProgram) {
      if (random() % 40 == 0) text += i % 2 == 0 ? "\\\n" : "\\\r\n";
      text += c;
    }
    ASSERT_EQ(texts_of(output_of(text)), expected) << text;
  }
}

TEST(MigrateProperties, ACutInsideTheKernelIsAnError) {
  for (size_t size = kProgram.find("__global__") + 10; size <= kProgram.rfind("}\nint main"); ++size) {
    const Migration migration = migrate({{"a.cu", kProgram.substr(0, size)}});
    ASSERT_TRUE(migration.sources.empty()) << kProgram.substr(0, size);
  }
}

TEST(MigrateProperties, SpacesAndCommentsInPtxChangeNothing) {
  const auto code_of = [](const std::string& ptx) {
    std::string code;
    for (const auto& part : translate_ptx(ptx, {{'r', true}, {'f', true}, {'l'}, {'h'}})) code += part.code;
    return code;
  };
  std::mt19937 random(3);
  const std::vector<std::string> spaces = {" ", "\t", "\r\n", " /**/ ", " //x\n"};
  for (int i = 0; i < 200; ++i) {
    std::string ptx;
    for (const char c : kPtx.substr(0, kPtx.find("/*")))
      ptx += c == ' ' ? spaces[random() % 5] : std::string(1, c);
    ASSERT_EQ(code_of(ptx + kPtx.substr(kPtx.find("/*"))), code_of(kPtx)) << ptx;
  }
}

}  // namespace
}  // namespace tilewright::migrate
