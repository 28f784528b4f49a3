#pragma once

#include <fmt/core.h>

#include <numeric>

#include "amdgcn/code_object.h"
#include "support/helpers.h"

namespace tilewright::amdgcn {

using Words = std::vector<uint32_t>;
using test::throws;

constexpr uint32_t kUnset = 0xffffffff;

/// One workgroup of a kernel in assembly. Its body finds the thread's number in v0 and four times that in v1,
/// the address of `input` in s[4:5], and 1024 bytes of LDS. What it leaves in v2 is its result.
struct TestKernel {
  std::string target;
  std::string body;
  int threads = 64;
  /// More of the kernel descriptor.
  std::string directives;

  bool is_gfx9() const { return target.starts_with("gfx9"); }

  std::string assembly() const {
    return fmt::format(R"(.amdgcn_target "amdgcn-amd-amdhsa--{}"
.text
.globl test
.protected test
.p2align 8
.type test,@function
test:
s_load_dwordx4 s[4:7], s[0:1], 0
v_lshlrev_b32 v1, 2, v0
{}
{}
global_store_dword v1, v2, s[6:7]
s_endpgm
.rodata
.p2align 6
.amdhsa_kernel test
.amdhsa_user_sgpr_kernarg_segment_ptr 1
.amdhsa_group_segment_fixed_size 1024
.amdhsa_next_free_vgpr 48
.amdhsa_next_free_sgpr 32
{}
{}
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - {{.name: test, .symbol: test.kd, .kernarg_segment_size: 16, .kernarg_segment_align: 8,
     .group_segment_fixed_size: 1024, .private_segment_fixed_size: 0, .wavefront_size: {},
     .sgpr_count: 32, .vgpr_count: 48, .max_flat_workgroup_size: 256,
     .args: [{{.offset: 0, .size: 8, .value_kind: global_buffer}},
             {{.offset: 8, .size: 8, .value_kind: global_buffer}}]}}
.end_amdgpu_metadata
)",
                       target, target == "gfx1201" ? "s_wait_kmcnt 0" : "s_waitcnt lgkmcnt(0)", body,
                       is_gfx9() ? ".amdhsa_accum_offset 32" : ".amdhsa_wavefront_size32 1", directives,
                       is_gfx9() ? 64 : 32);
  }

  /// `input` is 1000, 1001 and so on, 256 words of it.
  Words run(Profile* profile = nullptr) const {
    Words input(256);
    std::iota(input.begin(), input.end(), 1000);
    Words output(threads, 0xdeadbeef);
    const std::array<const void*, 2> arguments = {input.data(), output.data()};
    CodeObject(toolchain::assemble(assembly(), target))
        .launch("test",
                {.block = {threads, 1, 1},
                 .arguments = std::as_bytes(std::span(arguments)),
                 .memory = {{input.data(), 4 * input.size()}, {output.data(), 4 * output.size(), true}},
                 .profile = profile});
    return output;
  }

  ::testing::AssertionResult faults(std::initializer_list<std::string_view> parts) const {
    return throws<KernelError>([&] { run(); }, parts);
  }
};

template <class F>
Words each_thread(F value, int threads = 64) {
  Words words;
  for (int thread = 0; thread < threads; ++thread) words.push_back(value(thread));
  return words;
}

class NeedsLlvm : public ::testing::Test {
  void SetUp() override { REQUIRE_LLVM(); }
};

}  // namespace tilewright::amdgcn
