#pragma once

#include <gtest/gtest.h>

#include <random>

#include "numeric/convert.h"
#include "sim/simulator.h"

// Thread IR written by hand, with no pass between the test and the simulator.
namespace tilewright::sim::testing {

using ir::Op;
using ir::Stmt;
using ir::SyncKind;
using Body = ir::Block;
using Here = SourceLocation;

inline Expr i32(const Expr& e) { return ir::settle(e); }
inline ir::Access at(const ir::Buffer& buffer, const Expr& index = 0) { return {buffer, {i32(index)}}; }
inline Expr get(const ir::Buffer& buffer, const Expr& index) { return ir::load(buffer, {i32(index)}); }
inline Expr thread() { return ir::hardware_index(Op::ThreadIndex, 1024); }
inline Expr lane() { return ir::hardware_index(Op::LaneIndex, 64); }
inline Expr warp() { return ir::hardware_index(Op::WarpIndex, 32); }
inline Expr rank() { return ir::hardware_index(Op::ClusterRank, 8); }
inline Expr block(int axis = 0) { return ir::hardware_index(Op::BlockIndex, 1 << 20, axis); }

inline ir::Buffer local(std::string name, DType type, int64_t elements) {
  return ir::make_buffer(std::move(name), type, ir::Space::Local, std::array{elements});
}

inline Stmt put(const ir::Buffer& buffer, const Expr& index, const Expr& value, Here here = Here::current()) {
  return {ir::Store{at(buffer, index), ir::settle(cast(value, buffer->dtype))}, here};
}

inline Stmt when(const Expr& condition, Body then_body, Body else_body = {}) {
  return {ir::If{condition, std::move(then_body), std::move(else_body)}};
}

inline Stmt repeat(const Expr& extent, const std::function<Body(const Expr&)>& body) {
  const Expr i = ir::index_variable("i", 1 << 20);
  return {ir::For{i, i32(extent), body(i)}};
}

inline Stmt sync(SyncKind kind, int64_t count = 0, const Expr& value = {}, Here here = Here::current()) {
  return {ir::Sync{kind, count, {}, value.defined() ? i32(value) : value}, here};
}

inline Stmt init(const ir::Access& barrier, int64_t count, Here here = Here::current()) {
  return when(thread() == 0, {{ir::Sync{SyncKind::BarrierInit, count, barrier}, here}});
}

inline Stmt arrive(const ir::Access& barrier, const Expr& rank = {}, Here here = Here::current()) {
  return {ir::Sync{SyncKind::BarrierArrive, 0, barrier, rank.defined() ? i32(rank) : rank}, here};
}

inline Stmt expect(const ir::Access& barrier, int64_t bytes, Here here = Here::current()) {
  return {ir::Sync{SyncKind::BarrierExpect, bytes, barrier}, here};
}

inline Stmt await(const ir::Access& barrier, const Expr& parity, Here here = Here::current()) {
  return {ir::Sync{SyncKind::BarrierWait, 0, barrier, i32(parity)}, here};
}

/// "file:line" of the statement, as a message names it.
inline std::string line_of(const Stmt& stmt) {
  return stmt.where.file + (":" + std::to_string(stmt.where.line));
}

template <class T>
std::vector<T> random_bits(size_t count, unsigned seed = 1) {
  std::mt19937_64 random(seed);
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(random());
  return values;
}

class TestKernel {
 public:
  explicit TestKernel(int threads, std::string_view target = "sm_90a") : target(arch::find_target(target)) {
    kernel.threads = threads;
  }

  template <class T>
  ir::Buffer tensor(std::string name, DType type, std::vector<T>& data) {
    const auto count = static_cast<int64_t>(data.size());
    const auto buffer =
        std::make_shared<ir::BufferNode>(ir::BufferNode{std::move(name),
                                                        type,
                                                        ir::Space::Global,
                                                        {count},
                                                        {1},
                                                        static_cast<int>(function.parameters.size())});
    function.parameters.push_back({.tensor = buffer});
    launch.values.push_back({.data = reinterpret_cast<std::byte*>(data.data()), .last = count - 1});
    return buffer;
  }

  /// At the next multiple of 1024 bytes, plus `skew`.
  ir::Buffer shared(std::string name, DType type, int64_t elements, int64_t skew = 0) {
    ir::Buffer buffer = ir::make_buffer(std::move(name), type, ir::Space::Shared, std::array{elements});
    kernel.shared.push_back({buffer, round_up(kernel.shared_bytes, 1024) + skew});
    kernel.shared_bytes = kernel.shared.back().offset + elements * bytes_of(type);
    return buffer;
  }

  /// Of a row-major matrix. Pairs are innermost first.
  int map(const ir::Buffer& tensor, std::array<int64_t, 2> shape, int64_t stride, std::array<int64_t, 2> box,
          int swizzle_bytes = 0) {
    kernel.tensor_maps.push_back({tensor->parameter, tensor->dtype, {}, {}, {box[0], box[1]}, swizzle_bytes});
    launch.maps.push_back({{shape[0], shape[1]}, {1, stride}});
    return static_cast<int>(launch.maps.size()) - 1;
  }

  void cluster(int blocks) { launch.grid[0] = kernel.cluster = blocks; }

  void run(Body body) {
    kernel.body = std::move(body);
    sim::run(function, kernel, target, launch);
  }

  void check(Body body) {
    launch.check = true;
    run(std::move(body));
  }

  /// Whether the run throws a KernelError that mentions all of `parts`.
  ::testing::AssertionResult faults(Body body, const std::vector<std::string>& parts) {
    try {
      run(std::move(body));
    } catch (const KernelError& error) {
      for (const std::string& part : parts) {
        if (std::string_view(error.what()).find(part) != std::string_view::npos) continue;
        return ::testing::AssertionFailure() << "'" << part << "' is not in: " << error.what();
      }
      return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure() << "it ran to the end";
  }

  arch::Target target;
  ir::Function function;
  ir::Kernel kernel;
  Launch launch;
};

}  // namespace tilewright::sim::testing
