#include <fmt/format.h>

#include "emit/cuda_matrices.h"
#include "emit/math.h"
#include "support/diagnostics.h"

namespace tilewright::emit {
namespace {

using ir::Op;
using ir::SyncKind;

/// `inputs` are asm operands such as "r"(x).
std::string ptx(std::string_view instruction, std::string_view inputs = "") {
  return fmt::format(R"(asm volatile("{}{}" ::{}: "memory"))", instruction,
                     instruction.starts_with('{') ? "" : ";",
                     inputs.empty() ? "" : fmt::format(" {} ", inputs));
}

class CudaDialect final : public Dialect {
 public:
  CudaDialect(const arch::Target& target, Prelude& prelude) : target_(target), prelude_(prelude) {
    prelude.function_qualifiers = "__device__ __forceinline__";
  }

  std::string entry_point(const ir::Kernel& kernel) override {
    cluster_ = kernel.cluster;
    whole_warps_ = kernel.threads % target_.lanes == 0;
    return fmt::format(R"(extern "C" __global__ void __launch_bounds__({}, 1) {})", kernel.threads,
                       kernel.name);
  }

  std::string tensor_map_parameter(const std::string& name) override {
    return fmt::format(
        "const __grid_constant__ {} {}",
        prelude_.define("tw_TensorMap", "struct alignas(64) tw_TensorMap { u64 opaque[16]; };"), name);
  }

  std::string shared_memory(const std::string& name, int64_t /*bytes*/) override {
    return fmt::format("extern __shared__ __align__(1024) unsigned char {}[]", name);
  }

  std::string word_type(int bytes) override {
    if (bytes > 4) return fmt::format("uint{}", bytes / 4);
    return prelude_.type(bytes == 4 ? DType::UInt32 : (bytes == 2 ? DType::UInt16 : DType::UInt8));
  }

  // NVRTC takes a uint4 apart, and often stores its pieces one by one.
  std::string store_word(const ir::Move& move, const std::string& address, const std::string& word) override {
    const int bytes = move.count * bytes_of(move.source.buffer->dtype);
    if (move.target.buffer->space != ir::Space::Global || bytes <= 4)
      return Dialect::store_word(move, address, word);
    const bool four = bytes == 16;
    const std::string helper =
        wrap(fmt::format("tw_store{}", bytes), fmt::format("void* target, {} v", word_type(bytes)),
             four ? "st.global.v4.b32 [%0], {%1, %2, %3, %4}" : "st.global.v2.b32 [%0], {%1, %2}",
             fmt::format(R"("l"(target), "r"(v.x), "r"(v.y){})", four ? R"(, "r"(v.z), "r"(v.w))" : ""));
    return fmt::format("{}({}, {})", helper, address, word);
  }

  std::string widening(DType from) override {
    const auto from_half = [](std::string_view half) {
      return fmt::format("f32 y;\nasm(\"cvt.f32.f16 %0, %1;\" : \"=f\"(y) : \"h\"({}));\nreturn y;", half);
    };
    if (from == DType::Float16) return from_half("x");
    if (!converts_fp8(from)) return "";
    return fmt::format("u32 pair;\nasm(\"cvt.rn.f16x2.{}x2 %0, %1;\" : \"=r\"(pair) : \"h\"(u16(x)));\n{}",
                       info_of(from).short_name, from_half("u16(pair)"));
  }

  std::string narrowing(DType to) override {
    if (bits_of(to) != 16 && !converts_fp8(to)) return "";
    const std::string_view name = info_of(to).short_name;
    const std::string form =
        is_fp8(to) ? fmt::format("satfinite.{}x2.f32 %0, %1, %1", name) : fmt::format("{}.f32 %0, %1", name);
    return fmt::format("u16 y;\nasm(\"cvt.rn.{};\" : \"=h\"(y) : \"f\"(x));\nreturn y;", form);
  }

  std::string math_function(std::string_view name, DType type) override {
    return cuda_math(name, type, prelude_);
  }

  // For Hopper, ptxas 13.0 merges two of them wrongly: max(max(a, -b), c) loses its sign, and a clamp from 0
  // misjudges whether it equals its limit. A driver does the same to older targets' PTX.
  std::string extremum_fence() override {
    const std::string body = fmt::format(
        "{0} low;\nasm(\"lop3.b32 %0, %1, 0, 0, 0xf0;\" : \"=r\"(low) : \"r\"({0}(x)));\n"
        "return x ^ T({0}(x)) ^ T(low);",
        prelude_.type(DType::UInt32));
    return prelude_.function("T", "tw_unmerged", "T x", body, "class T");
  }

  std::string intrinsic(const Expr& e, Operands& operands) override {
    switch (e->op) {
      case Op::ShuffleXor:
        return fmt::format("__shfl_xor_sync(~0u, {}, {})", operands.value(e->args[0]), e->args[1]->bits);
      case Op::ThreadIndex: return "i32(threadIdx.x)";
      case Op::LaneIndex: return "i32(threadIdx.x % 32)";
      // The shuffle tells the compiler that the value is the same across the warp.
      case Op::WarpIndex:
        return whole_warps_ ? "__shfl_sync(~0u, i32(threadIdx.x / 32), 0)" : "i32(threadIdx.x / 32)";
      case Op::BlockIndex: return fmt::format("i32(blockIdx.{})", "xyz"[e->bits]);
      case Op::GridSize: return fmt::format("i32(gridDim.{})", "xyz"[e->bits]);
      case Op::ClusterRank: return fmt::format("i32(blockIdx.x % {})", cluster_);
      case Op::Elected:
        return prelude_.function(prelude_.type(DType::Int32), "tw_elected", "", R"(i32 one;
asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.s32 %0, 1, 0, p; }" : "=r"(one));
return one;)") +
               "()";
      default: internal_error("an intrinsic has no CUDA spelling");
    }
  }

  std::string asynchronous_move(const ir::Move& move, Operands& operands) override {
    const int bytes = move.count * bytes_of(move.source.buffer->dtype);
    const std::string helper =
        wrap(fmt::format("tw_copy_async{}", bytes), "u32 target, const void* source, bool inside",
             fmt::format("cp.async.{}.shared.global [%0], [%1], {}, %2", bytes == 16 ? "cg" : "ca", bytes),
             fmt::format(R"("r"(target), "l"(source), "r"(inside ? {} : 0))", bytes));
    const std::string target = shared(move.target, operands);
    const std::string source = operands.address(move.source);
    return fmt::format("{}({}, {}, {})", helper, target, source,
                       move.guard.defined() ? operands.value(move.guard) : "true");
  }

  std::string statement(const ir::MatrixMove& move, Operands& operands) override {
    return cuda_matrix_move(move, operands, prelude_);
  }
  std::string statement(const ir::Mma& mma, Operands& operands) override {
    return cuda_mma(mma, operands, prelude_);
  }

  std::string statement(const ir::TensorCopy& copy, Operands& operands) override {
    const size_t rank = copy.coordinates.size();
    const bool multicast = copy.multicast.blocks > 1;
    std::string parameters = "u32 tile, const tw_TensorMap& map";
    std::string inputs = R"("r"(tile), "l"(&map))";
    std::string arguments =
        fmt::format("{}, {}", shared(copy.shared, operands), operands.tensor_map(copy.map));
    std::vector<std::string> box;
    for (size_t i = 0; i < rank; ++i) {
      parameters += fmt::format(", i32 x{}", i);
      inputs += fmt::format(R"(, "r"(x{}))", i);
      arguments += ", " + operands.value(copy.coordinates[i]);
      box.push_back(fmt::format("%{}", i + 2));
    }
    const std::string tensor = fmt::format("[%1, {{{}}}]", fmt::join(box, ", "));
    const std::string opcode = fmt::format("cp.async.bulk.tensor.{}d.", rank);
    if (copy.store) {
      const std::string store = fmt::format("{}global.shared::cta.bulk_group {}, [%0]", opcode, tensor);
      return fmt::format("{}({})", wrap(fmt::format("tw_tensor_store{}d", rank), parameters, store, inputs),
                         arguments);
    }
    size_t count = rank + 2;
    const auto add_input = [&](std::string_view type, std::string_view name, const std::string& argument) {
      parameters += fmt::format(", {} {}", type, name);
      inputs += fmt::format(R"(, "{}"({}))", type == "u16" ? "h" : "r", name);
      arguments += ", " + argument;
      return fmt::format("%{}", count++);
    };
    std::string name = fmt::format("tw_tensor_{}{}d", multicast ? "multicast" : "load", rank);
    const std::string load = fmt::format("{}shared::cluster.global.mbarrier::complete_tx::bytes{}", opcode,
                                         multicast ? ".multicast::cluster" : "");
    std::string list =
        fmt::format("[%0], {}, [{}]", tensor, add_input("u32", "barrier", shared(copy.barrier, operands)));
    if (multicast) list += ", " + add_input("u16", "receivers", mask_of(copy.multicast));
    std::string instruction = fmt::format("{} {}", load, list);
    if (copy.streamed.defined()) {
      // Any policy, even evict_normal, makes a tile that many blocks read far slower than no policy does.
      instruction = fmt::format(
          "{{ .reg .pred once; .reg .b64 policy; setp.ne.b32 once, {}, 0; "
          "createpolicy.fractional.L2::evict_first.b64 policy; @once {}.L2::cache_hint {}, policy; @!once "
          "{}; }}",
          add_input("u32", "streamed", operands.value(copy.streamed)), load, list, instruction);
      name += "_hinted";
    }
    return fmt::format("{}({})", wrap(name, parameters, instruction, inputs), arguments);
  }

  std::string statement(const ir::RemoteStore& store, Operands& operands) override {
    const int bytes = store.count * bytes_of(store.source.buffer->dtype);
    constexpr std::array kForms{"b32 [far], %3", "v2.b32 [far], {%3, %4}", "v4.b32 [far], {%3, %4, %5, %6}"};
    constexpr std::array kWords{R"("r"(v))", R"("r"(v.x), "r"(v.y))",
                                R"("r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w))"};
    const std::string helper =
        wrap(fmt::format("tw_remote_store{}", bytes),
             fmt::format("u32 target, u32 barrier, u32 rank, {} v", word_type(bytes)),
             fmt::format("{{ .reg .b32 far, told; mapa.shared::cluster.u32 far, %0, %2; "
                         "mapa.shared::cluster.u32 told, %1, %2; "
                         "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.{}, [told]; }}",
                         kForms.at(bytes / 8)),
             fmt::format(R"("r"(target), "r"(barrier), "r"(rank), {})", kWords.at(bytes / 8)));
    const std::string target = shared(store.target, operands);
    const std::string barrier = shared(store.barrier, operands);
    const std::string rank = operands.value(store.rank);
    return fmt::format("{}({}, {}, {}, *(const {}*){})", helper, target, barrier, rank, word_type(bytes),
                       operands.address(store.source));
  }

  std::string statement(const ir::Sync& sync, Operands& operands) override {
    switch (sync.kind) {
      case SyncKind::BlockBarrier:
        return sync.value.defined()
                   ? ptx(fmt::format("bar.sync {}, {}", sync.count, operands.value(sync.value)))
                   : "__syncthreads()";
      case SyncKind::WarpBarrier:
        return fmt::format("__syncwarp({})", sync.value.defined() ? operands.value(sync.value) : "");
      case SyncKind::ClusterBarrier:
        return ptx(
            fmt::format("barrier.cluster.arrive{}; barrier.cluster.wait", sync.count == 1 ? ".relaxed" : ""));
      case SyncKind::CopyCommit: return ptx("cp.async.commit_group");
      case SyncKind::CopyWait: return ptx(fmt::format("cp.async.wait_group {}", sync.count));
      case SyncKind::MmaCommit: return ptx("wgmma.commit_group.sync.aligned");
      case SyncKind::MmaWait: return ptx(fmt::format("wgmma.wait_group.sync.aligned {}", sync.count));
      case SyncKind::StoreCommit: return ptx("cp.async.bulk.commit_group");
      case SyncKind::StoreWait: return ptx(fmt::format("cp.async.bulk.wait_group.read {}", sync.count));
      case SyncKind::MmaFence: return ptx("wgmma.fence.sync.aligned");
      case SyncKind::PinRegisters: return cuda_pin(sync.object.buffer, operands, prelude_);
      case SyncKind::AsyncFence: return ptx("fence.proxy.async.shared::cta");
      case SyncKind::BarrierInitFence: return ptx("fence.mbarrier_init.release.cluster");
      case SyncKind::ReleaseRegisters:
        return ptx(fmt::format("setmaxnreg.dec.sync.aligned.u32 {}", sync.count));
      case SyncKind::AcquireRegisters:
        return ptx(fmt::format("setmaxnreg.inc.sync.aligned.u32 {}", sync.count));
      case SyncKind::AwaitTurn: return ptx("griddepcontrol.wait; griddepcontrol.launch_dependents");
      case SyncKind::PrefetchLine:
        return ptx("prefetch.global.L2 [%0]", fmt::format(R"("l"({}))", operands.address(sync.object)));
      case SyncKind::PrefetchMap:
        return ptx("prefetch.tensormap [%0]",
                   fmt::format(R"("l"(&{}))", operands.tensor_map(static_cast<int>(sync.count))));
      default: return barrier_operation(sync, operands);
    }
  }

 private:
  bool converts_fp8(DType type) const {
    return target_.has(arch::Feature::Fp8Conversion) &&
           (type == DType::Float8E4M3 || type == DType::Float8E5M2);
  }

  /// A bit for each of their ranks.
  std::string mask_of(ir::Sharers sharers) const {
    int first_blocks = 0;
    for (int block = 0; block < sharers.blocks; ++block) first_blocks |= 1 << block * sharers.stride;
    if (sharers.blocks == cluster_) return std::to_string(first_blocks);
    // Counts and strides are powers of two, so the digit is a field of the rank.
    return fmt::format("{} << (blockIdx.x % {} & ~{})", first_blocks, cluster_,
                       (sharers.blocks - 1) * sharers.stride);
  }

  std::string wrap(const std::string& name, std::string_view parameters, std::string_view instruction,
                   std::string_view inputs) {
    return prelude_.function("void", name, parameters, ptx(instruction, inputs) + ";");
  }

  std::string shared(const ir::Access& access, Operands& operands) {
    return cuda_shared_address(operands.address(access), prelude_);
  }

  std::string barrier_operation(const ir::Sync& sync, Operands& operands) {
    const std::string barrier = shared(sync.object, operands);
    const auto call = [&](const std::string& name, std::string_view instruction, const std::string& value) {
      return fmt::format("{}({}, {})",
                         wrap(name, "u32 barrier, u32 value", instruction, R"("r"(barrier), "r"(value))"),
                         barrier, value);
    };
    switch (sync.kind) {
      case SyncKind::BarrierInit:
        return call("tw_barrier_init", "mbarrier.init.shared::cta.b64 [%0], %1", std::to_string(sync.count));
      case SyncKind::BarrierExpect:
        return call(
            "tw_barrier_expect", "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1",
            sync.value.defined() ? operands.value(sync.value + sync.count) : std::to_string(sync.count));
      case SyncKind::BarrierAddBytes:
        return call("tw_barrier_add_bytes", "mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [%0], %1",
                    std::to_string(sync.count));
      case SyncKind::CopyArrive:
        return ptx("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0]", fmt::format(R"("r"({}))", barrier));
      case SyncKind::BarrierWait:
        return call("tw_barrier_wait",
                    "{ .reg .pred done; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; "
                    "@!done bra AGAIN; }",
                    operands.value(sync.value));
      case SyncKind::BarrierArrive:
        if (sync.value.defined()) {
          return call("tw_barrier_arrive_at",
                      "{ .reg .b32 far; mapa.shared::cluster.u32 far, %0, %1; "
                      "mbarrier.arrive.shared::cluster.b64 _, [far]; }",
                      operands.value(sync.value));
        }
        return fmt::format("{}({})",
                           wrap("tw_barrier_arrive", "u32 barrier", "mbarrier.arrive.shared::cta.b64 _, [%0]",
                                R"("r"(barrier))"),
                           barrier);
      default: internal_error("a synchronisation has no CUDA spelling");
    }
  }

  const arch::Target& target_;
  Prelude& prelude_;
  int cluster_ = 1;
  bool whole_warps_ = true;
};

}  // namespace

std::unique_ptr<Dialect> make_cuda_dialect(const arch::Target& target, Prelude& prelude) {
  return std::make_unique<CudaDialect>(target, prelude);
}

}  // namespace tilewright::emit
