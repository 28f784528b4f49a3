#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstring>
#include <ostream>

#include "cli/command.h"
#include "cli/gemm_problem.h"
#include "cli/report.h"
#include "compiler/options.h"
#include "compiler/sycl_device.h"
#include "runtime/device.h"
#include "runtime/gpu_executor.h"
#include "runtime/staging.h"
#include "support/diagnostics.h"
#include "tilewright/ops.h"
#include "toolchain/icpx.h"

namespace tilewright::cli {
namespace {

constexpr const char* kDefaultSize = "1024";
/// It keeps every byte count far from overflow.
constexpr int64_t kMaxSize = int64_t{1} << 28;
constexpr int kTimedRuns = 21;

int64_t parse_size(const std::string& text, const char* name) {
  int64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc() || end != text.data() + text.size() || size < 0 || size > kMaxSize) {
    fail<ArgumentError>("{} must be a whole number from 0 to {}, not \"{}\"", name, kMaxSize, text);
  }
  return size;
}

std::array<int64_t, 3> parse_sizes(const Arguments& arguments) {
  std::vector<std::string> texts = arguments.positionals;
  if (texts.empty()) {
    for (const char* name : {"m", "n", "k"}) texts.push_back(arguments.get(name, kDefaultSize));
  } else if (texts.size() != 3 || arguments.has("m") || arguments.has("n") || arguments.has("k")) {
    fail<ArgumentError>("give the sizes either as three numbers, M N K, or with -m, -n and -k");
  }
  return {parse_size(texts[0], "M"), parse_size(texts[1], "N"), parse_size(texts[2], "K")};
}

DType result_type(DType operands) {
  if (operands == DType::Int8) return DType::Int32;
  if (operands == DType::TFloat32) return DType::Float32;
  return is_fp8(operands) ? DType::BFloat16 : operands;
}

bool has_icpx() {
  try {
    return !toolchain::icpx_info().path.empty();
  } catch (const ToolchainError&) {
    return false;
  }
}

/// "auto" is the target's kind of device, if there is one.
compiler::Executor choose_executor(const std::string& name, const arch::Target* target) {
  using compiler::Executor;
  if (const Executor chosen = compiler::parse_executor(name); chosen != Executor::Auto) return chosen;
  if (target != nullptr && target->vendor == arch::Vendor::Sycl)
    return has_icpx() ? Executor::Sycl : Executor::Sim;
  const Device::Kind kind = target != nullptr ? runtime::device_kind_of(*target) : runtime::local_gpu_kind();
  return runtime::device_count(kind) > 0 ? Executor::Gpu : Executor::Sim;
}

/// A contiguous matrix where the kernel runs, with a copy on the host if that is a GPU.
class Matrix {
 public:
  Matrix(int64_t rows, int64_t columns, DType dtype, Device device)
      : bytes_(rows * columns * bytes_of(dtype)),
        host_(Device{}, bytes_),
        gpu_(device, device.is_gpu() ? bytes_ : 0),
        view_{device.is_gpu() ? gpu_.data() : host(), dtype, {rows, columns}, {columns, 1}, device} {}

  const TensorView& view() const { return view_; }
  TensorView transposed() const {
    return {view_.data, view_.dtype, {view_.shape[1], view_.shape[0]}, {1, view_.shape[1]}, view_.device};
  }
  std::byte* host() const { return reinterpret_cast<std::byte*>(host_.address()); }

  /// All ones are NaN in every float type.
  void poison() const { std::memset(host(), 0xff, bytes_); }
  void upload() const {
    if (gpu_.data() != nullptr) runtime::copy_to_device(view_.device, gpu_.data(), host(), bytes_);
  }
  void download() const {
    if (gpu_.data() != nullptr) runtime::copy_to_host(view_.device, host(), gpu_.data(), bytes_);
  }

 private:
  int64_t bytes_;
  runtime::Allocation host_;
  runtime::DeviceMemory gpu_;
  TensorView view_;
};

template <class Work>
double wall_milliseconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

double median_gpu_milliseconds(Device device, const std::function<void()>& work) {
  std::vector<double> times = runtime::time_on_device(device, nullptr, kTimedRuns, work);
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

int run_gemm(const Arguments& arguments, std::ostream& out) {
  const auto [m, n, k] = parse_sizes(arguments);
  const DType dtype = parse_dtype(arguments.get("dtype", "bf16"));
  const bool tf32 = dtype == DType::TFloat32;
  const arch::Target* target = compiler::parse_target(arguments.get("target"));
  const compiler::Executor executor =
      choose_executor(arguments.get("executor", arguments.has("source") ? "sim" : ""), target);
  const Device device = execution_device(target, executor, Device{});
  const bool on_gpu = device.is_gpu();
  const ops::MatmulOptions options{
      .tf32 = tf32, .target = arguments.get("target"), .executor = name_of(executor)};

  const Matrix a(m, k, tf32 ? DType::Float32 : dtype, device);
  const Matrix b(n, k, a.view().dtype, device);
  const Matrix c(m, n, result_type(dtype), device);
  std::optional<Kernel> kernel;
  const double compile_ms =
      wall_milliseconds([&] { kernel = ops::matmul_kernel(a.view(), b.transposed(), c.view(), options); });
  Json report = {{"m", m}, {"n", n}, {"k", k}, {"dtype", name_of(dtype)}, {"target", kernel->target()}};
  if (arguments.has("source")) {
    if (arguments.has("json")) {
      report["source"] = kernel->source();
      print_json(report, out);
    } else {
      out << kernel->source();
    }
    return 0;
  }

  const GemmProblem problem(m, n, k, dtype, c.view().dtype);
  problem.write_a(a.host());
  problem.write_b(b.host());
  c.poison();
  for (const Matrix* matrix : {&a, &b, &c}) matrix->upload();
  const auto multiply = [&] { ops::matmul(a.view(), b.transposed(), c.view(), options); };
  double run_ms = wall_milliseconds(multiply);
  c.download();
  const GemmProblem::Verdict verdict = problem.check(c.host());
  if (on_gpu) run_ms = median_gpu_milliseconds(device, multiply);

  report["executor"] = options.executor;
  if (on_gpu) report["gpu"] = runtime::device_info(device).name;
  if (executor == compiler::Executor::Sycl) {
    report["device"] = compiler::sycl_device().info().name;
    // The first run included the device's own compiler.
    run_ms = wall_milliseconds(multiply);
  }
  report["compile_ms"] = compile_ms;
  report["run_ms"] = run_ms;
  if (on_gpu) report["tflops"] = 2e-9 * static_cast<double>(m * n) * static_cast<double>(k) / run_ms;
  report["remarks"] = kernel->remarks();
  report["checked_elements"] = verdict.checked;
  report["mismatches"] = verdict.mismatches;
  report["max_error"] = verdict.max_error;
  report["correct"] = verdict.mismatches == 0;
  (arguments.has("json") ? print_json : print_fields)(report, out);
  return verdict.mismatches == 0 ? 0 : 1;
}

}  // namespace

Command gemm_command() {
  return {"gemm",
          "Compile a matrix product, run it on random operands and check it.",
          "[M N K]",
          {{"m", "M", "rows of the result (default 1024)"},
           {"n", "N", "columns of the result (default 1024)"},
           {"k", "K", "length of each sum (default 1024)"},
           {"dtype", "TYPE", "bf16 (default), f16, f32, tf32, e4m3, e5m2, e4m3fnuz, e5m2fnuz or int8"},
           kTargetOption,
           {"executor", "NAME", "gpu, sim, isa, sycl, or auto: the device if there is one"},
           {"source", "", "print the generated source instead of running it"},
           kJsonOption},
          run_gemm};
}

}  // namespace tilewright::cli
