#include <fmt/format.h>

#include <algorithm>

#include "emit/casts.h"
#include "emit/emit.h"
#include "emit/math.h"
#include "emit/sycl_header.h"
#include "support/diagnostics.h"
#include "support/sha256.h"

namespace tilewright::emit {
namespace {

using ir::Op;
using ir::SyncKind;

constexpr std::string_view kLauncher = R"(
struct {id};

// `grid` counts blocks along x, y and z. Each word holds one argument in its low bytes.
extern "C" void {launcher}(sycl::queue& queue, const std::int64_t* grid, const std::int64_t* words) {{
{captures}  const sycl::range<3> blocks(grid[2], grid[1], grid[0]), threads(1, 1, {threads});
  queue.parallel_for<{id}>(
      sycl::nd_range<3>(blocks * threads, threads),
      [=](sycl::nd_item<3>) [[sycl::reqd_sub_group_size(32), sycl::reqd_work_group_size(1, 1, {threads})]] {{
        {call};
      }});
}}
)";

std::string ptx(std::string_view name) { return fmt::format("tilewright::ptx::{}", name); }

std::string includes(const ir::Function& function, const std::string& definitions) {
  if (definitions.find(ptx("")) == std::string::npos) return "#include <sycl/sycl.hpp>\n\n";
  int64_t warps = 1;
  for (const ir::Kernel& kernel : function.kernels) warps = std::max(warps, ceil_div(kernel.threads, 32));
  return fmt::format("#define TILEWRIGHT_MAX_WARPS {}\n#include \"{}\"\n\n", warps, kSyclHeaderName);
}

class SyclDialect final : public Dialect {
 public:
  explicit SyclDialect(Prelude& prelude) : prelude_(prelude) {
    prelude.function_qualifiers = "static inline __attribute__((always_inline))";
    prelude.function("auto", "tw_item", "", "return sycl::ext::oneapi::this_work_item::get_nd_item<3>();");
    bit_cast_function(prelude);
  }

  std::string entry_point(const ir::Kernel& kernel) override {
    kernel_ = &kernel;
    return fmt::format("{} void {}", prelude_.function_qualifiers, kernel.name);
  }

  std::string complete(const ir::Function& function, const std::string& definitions) override {
    std::string source = includes(function, definitions) + definitions;
    // A process's SYCL runtime knows kernels by name alone, whichever library holds them.
    for (const ir::Kernel& kernel : function.kernels) {
      const std::string digest = sha256(source + std::to_string(kernel.threads)).substr(0, 16);
      source += launcher(function, kernel, fmt::format("tw_{}_{}", kernel.name, digest));
    }
    return source;
  }

  // A CPU device takes up to minutes to compile unrolled tiles.
  bool unrolls() const override { return false; }

  std::string shared_memory(const std::string& name, int64_t bytes) override {
    return fmt::format(
        "unsigned char* const {} = (unsigned "
        "char*)sycl::ext::oneapi::group_local_memory_for_overwrite<{}[{}]>("
        "tw_item().get_group()).get()",
        name, word_type(16), ceil_div(bytes, 16));
  }

  std::string word_type(int bytes) override {
    if (bytes <= 4)
      return prelude_.type(bytes == 4 ? DType::UInt32 : (bytes == 2 ? DType::UInt16 : DType::UInt8));
    const std::string name = fmt::format("tw_bytes{}", bytes);
    return prelude_.define(
        name, fmt::format("using {} = u32 __attribute__((ext_vector_type({})));", name, bytes / 4));
  }

  std::string widening(DType from) override {
    if (from != DType::Float16) return "";
    return "const f32 y = sycl::bit_cast<sycl::half>(x);\nreturn y != y ? tw_bits<f32>(0x7fffffff) : y;";
  }
  std::string narrowing(DType to) override {
    return to == DType::Float16 ? "return x != x ? 0x7fff : sycl::bit_cast<u16>(sycl::half(x));" : "";
  }

  std::string math_function(std::string_view name, DType type) override {
    return sycl_math(name, type, prelude_);
  }

  // SYCL's last dimension varies fastest.
  std::string intrinsic(const Expr& e, Operands& operands) override {
    switch (e->op) {
      case Op::ShuffleXor:
        return fmt::format("{}({}, {}() ^ {})", ptx("shuffle"), operands.value(e->args[0]), ptx("lane"),
                           e->args[1]->bits);
      case Op::ThreadIndex: return "i32(tw_item().get_local_id(2))";
      case Op::LaneIndex: return "i32(tw_item().get_local_id(2) % 32)";
      case Op::WarpIndex: return "i32(tw_item().get_sub_group().get_group_linear_id())";
      case Op::BlockIndex: return fmt::format("i32(tw_item().get_group({}))", 2 - e->bits);
      case Op::GridSize: return fmt::format("i32(tw_item().get_group_range({}))", 2 - e->bits);
      default: internal_error("an intrinsic has no SYCL spelling");
    }
  }

  std::string statement(const ir::Mma& mma, Operands& operands) override {
    const SyclMma call = find_sycl_mma(mma.instruction->name).value();
    const std::string helper =
        prelude_.function("void", "tw_mma", "void* d, const void* a, const void* b",
                          fmt::format("{}<Form, {}>(*(typename Form::D*)d, *(const typename Form::A*)a,\n"
                                      "    *(const typename Form::B*)b, *(const typename Form::C*)d);",
                                      ptx("mma"), ptx("Mode::Exact")),
                          "class Form");
    const std::string d = operands.address(mma.d);
    const std::string a = operands.address(mma.a.start);
    return fmt::format("{}<{}>({}, {}, {})", helper, call.form, d, a, operands.address(mma.b.start));
  }

  std::string statement(const ir::MatrixMove& move, Operands& operands) override {
    const std::string words = fmt::format("*(u32(*)[{}]){}", move.count, operands.address(move.registers));
    const std::string row = operands.address(move.row);
    return fmt::format("{}<{}, {}>({}, {})", ptx(move.store ? "stmatrix" : "ldmatrix"), move.count,
                       move.transposed, move.store ? row : words, move.store ? words : row);
  }

  std::string statement(const ir::Sync& sync, Operands& /*operands*/) override {
    if (sync.kind == SyncKind::WarpBarrier) return "sycl::group_barrier(tw_item().get_sub_group())";
    // Every copy has finished by the next statement.
    if (sync.kind == SyncKind::CopyCommit || sync.kind == SyncKind::CopyWait) return "";
    if (sync.kind == SyncKind::BlockBarrier &&
        (!sync.value.defined() || ir::is_constant(sync.value, kernel_->threads)))
      return "sycl::group_barrier(tw_item().get_group())";
    fail_at<CompileError>(
        kernel_->where,
        "some of this kernel's warps wait for others, but SYCL has barriers only for one warp and "
        "for a whole block; use those, or run it with executor=\"sim\"");
  }

 private:
  std::string launcher(const ir::Function& function, const ir::Kernel& kernel, const std::string& id) {
    std::string captures;
    std::vector<std::string> names;
    const auto add = [&](DType type, std::string_view pointer) {
      captures += fmt::format("  const auto tw_{0} = tw_bits<{1}{2}>(words[{0}]);\n", names.size(),
                              prelude_.type(type), pointer);
      names.push_back(fmt::format("tw_{}", names.size()));
    };
    for (const ir::Parameter& parameter : function.parameters)
      add(parameter.tensor ? parameter.tensor->dtype : parameter.scalar->type, parameter.tensor ? "*" : "");
    for (const Expr& symbol : function.symbols) add(symbol->type, "");
    return fmt::format(kLauncher, fmt::arg("id", id), fmt::arg("launcher", sycl_launcher_name(kernel.name)),
                       fmt::arg("captures", captures), fmt::arg("threads", kernel.threads),
                       fmt::arg("call", fmt::format("{}({})", kernel.name, fmt::join(names, ", "))));
  }

  Prelude& prelude_;
  const ir::Kernel* kernel_ = nullptr;
};

}  // namespace

std::string sycl_launcher_name(std::string_view kernel) { return fmt::format("launch_{}", kernel); }

std::unique_ptr<Dialect> make_sycl_dialect(const arch::Target& /*target*/, Prelude& prelude) {
  return std::make_unique<SyclDialect>(prelude);
}

}  // namespace tilewright::emit
