#include <set>

#include "ir/visit.h"
#include "passes/lower.h"
#include "sim/test_kernel.h"
#include "tilewright/language.h"

// The checker against the compiler's own pipelines: silent on them, and loud once a step is taken out.
namespace tilewright::sim::testing {
namespace {

using enum DType;
using enum SyncKind;

constexpr int kM = 256;
constexpr int kN = 128;
constexpr int kK = 256;

Program pipelined_gemm() {
  return lang::program("gemm", [] {
    const lang::Buffer a = lang::tensor("a", {kM, kK}, Float16);
    const lang::Buffer b = lang::tensor("b", {kK, kN}, Float16);
    const lang::Buffer c = lang::tensor("c", {kM, kN}, Float16);
    lang::kernel({kN / 64, kM / 128}, 256, [&](const Expr& x, const Expr& y) {
      const lang::Buffer a_tile = lang::alloc_shared("a_tile", {128, 32}, Float16);
      const lang::Buffer b_tile = lang::alloc_shared("b_tile", {32, 64}, Float16);
      const lang::Buffer sums = lang::alloc_fragment("sums", {128, 64}, Float32);
      lang::clear(sums);
      lang::pipelined(kK / 32, 3, [&](const Expr& k) {
        lang::copy(a(y * 128, k * 32), a_tile);
        lang::copy(b(k * 32, x * 64), b_tile);
        lang::gemm(a_tile, b_tile, sums);
      });
      lang::copy(sums, c(y * 128, x * 64));
    });
  });
}

class LoweredGemm {
 public:
  LoweredGemm(std::string_view target, const Schedule& schedule) : k_(0, target) {
    k_.tensor("a", Float16, a_);
    k_.tensor("b", Float16, b_);
    k_.tensor("c", Float16, c_);
    k_.function = passes::lower(pipelined_gemm().function(), {&k_.target, schedule, {16, 16, 16}});
    k_.kernel = k_.function.kernels[0];
    std::ranges::copy(numbers(k_.kernel.grid), k_.launch.grid.begin());
    if (k_.kernel.persistent) k_.launch.grid[0] = k_.kernel.cluster;
    for (const ir::TensorMap& map : k_.kernel.tensor_maps) {
      k_.launch.maps.push_back({numbers(map.shape), numbers(map.strides)});
    }
  }

  void expect_clean_product() {
    k_.check(k_.function.kernels[0].body);
    const auto value = [](uint16_t bits) { return numeric::to_double(bits, Float16); };
    for (int i = 0; i < kM * kN; i += 7) {
      double sum = 0;
      for (int k = 0; k < kK; ++k) sum += value(a_[i / kN * kK + k]) * value(b_[k * kN + i % kN]);
      ASSERT_EQ(value(c_[i]), sum) << i;
    }
  }

  void expect_faults_without(const std::set<SyncKind>& kinds) {
    k_.launch.check = true;
    for (const SyncKind kind : kinds) {
      Body body = k_.function.kernels[0].body;
      ir::transform(body, [&](Stmt&& stmt, Body& kept) {
        const auto* sync = stmt.as<ir::Sync>();
        if (sync == nullptr || sync->kind != kind) kept.push_back(std::move(stmt));
      });
      EXPECT_TRUE(k_.faults(body, {})) << "without kind " << static_cast<int>(kind);
    }
  }

 private:
  static std::vector<int64_t> numbers(const std::vector<Expr>& constants) {
    std::vector<int64_t> result;
    result.reserve(constants.size());
    for (const Expr& e : constants) result.push_back(ir::as_integer(e).value());
    return result;
  }

  /// From -2 to 2, so that float16 holds every sum exactly.
  static std::vector<uint16_t> small_integers(int count, unsigned seed) {
    std::vector<uint16_t> values = random_bits<uint16_t>(count, seed);
    for (uint16_t& value : values) value = numeric::from_double(value % 5 - 2, Float16);
    return values;
  }

  TestKernel k_;
  std::vector<uint16_t> a_ = small_integers(kM * kK, 1);
  std::vector<uint16_t> b_ = small_integers(kK * kN, 2);
  std::vector<uint16_t> c_ = std::vector<uint16_t>(size_t{kM} * kN, 0xffff);
};

TEST(SimLoweredGemm, AsynchronousCopyStages) {
  LoweredGemm gemm("sm_80", {});
  gemm.expect_clean_product();
  gemm.expect_faults_without({BlockBarrier, CopyCommit, CopyWait});
}

TEST(SimLoweredGemm, PersistentClustersWithAProducerWarp) {
  LoweredGemm gemm("sm_90a", {.warp_specialize = true, .persistent = true, .cluster = 2});
  gemm.expect_clean_product();
  gemm.expect_faults_without({ClusterBarrier, MmaFence, MmaCommit, MmaWait, StoreCommit, StoreWait,
                              AsyncFence, BarrierInit, BarrierInitFence, BarrierArrive, BarrierExpect,
                              BarrierWait});
}

}  // namespace
}  // namespace tilewright::sim::testing
