// Runs instructions of the SYCL header on the warps in a file, and writes the file back.
// test_sycl_header.py defines FORMS, a list of calls of `run_mma`, in forms.h.
#include <fstream>

#include "forms.h"
#include "tilewright_ptx.h"

namespace ptx = tilewright::ptx;

struct Lane {
  /// Which kernel takes this warp.
  uint32_t operation;
  uint32_t option;
  uint32_t unused[2];
  alignas(16) uint32_t a[16], b[8], c[8], d[8];
};

constexpr int kThreads = 128;

struct Warps {
  sycl::queue queue;
  Lane* lanes;
  size_t count;
  uint32_t next_operation = 0;

  /// `body` gets its lane, and its warp's 512 bytes of local memory as 32 rows.
  template <class Body>
  void run(Body body) {
    queue
        .submit([&](sycl::handler& handler) {
          const sycl::local_accessor<sycl::uint4> rows(kThreads, handler);
          handler.parallel_for(sycl::nd_range<1>(count, kThreads),
                               [=, lanes = lanes, operation = next_operation++](sycl::nd_item<1> item)
                                   [[sycl::reqd_sub_group_size(32)]] {
                                     Lane& lane = lanes[item.get_global_id(0)];
                                     if (lane.operation == operation)
                                       body(lane, &rows[item.get_local_id(0) / 32 * 32]);
                                   });
        })
        .wait_and_throw();
  }
};

template <class Array>
Array& as(void* words) {
  return *static_cast<Array*>(words);
}

enum Variant { Default, Exact, Satfinite };

/// With the option, D is C.
template <class Form, Variant kVariant>
void run_mma(Warps& warps) {
  warps.run([](Lane& lane, sycl::uint4*) {
    auto& d = as<typename Form::D>(lane.option != 0 ? lane.c : lane.d);
    const auto& a = as<typename Form::A>(lane.a);
    const auto& b = as<typename Form::B>(lane.b);
    const auto& c = as<typename Form::C>(lane.c);
    if constexpr (kVariant == Default) ptx::mma<Form>(d, a, b, c);
    if constexpr (kVariant == Exact) ptx::mma<Form, ptx::Mode::Exact>(d, a, b, c);
    if constexpr (kVariant == Satfinite) ptx::mma_satfinite<Form>(d, a, b, c);
  });
}

/// Local memory starts as the lanes' `a`. Each lane names the row in its option, loads `d`, stores `b`, and
/// leaves its own row in `c`.
template <int N, bool Transposed>
void run_matrix_moves(Warps& warps) {
  warps.run([](Lane& lane, sycl::uint4* rows) {
    rows[ptx::lane()] = as<sycl::uint4>(lane.a);
    sycl::uint4* row = ptx::lane() < 8 * N ? rows + lane.option : nullptr;
    ptx::ldmatrix<N, Transposed>(as<uint32_t[N]>(lane.d), row);
    ptx::stmatrix<N, Transposed>(row, as<uint32_t[N]>(lane.b));
    as<sycl::uint4>(lane.c) = rows[ptx::lane()];
  });
}

/// Copies the option's count of bytes of `a` over `b`, and leaves the result in `d`.
template <int Bytes>
void run_copy(Warps& warps) {
  warps.run([](Lane& lane, sycl::uint4* rows) {
    rows[ptx::lane()] = as<sycl::uint4>(lane.b);
    ptx::cp_async<Bytes>(rows + ptx::lane(), lane.option == 0 ? nullptr : lane.a, lane.option);
    ptx::cp_async_commit_group();
    ptx::cp_async_wait_group<0>();
    as<sycl::uint4>(lane.d) = rows[ptx::lane()];
  });
}

int main(int, char** arguments) {
  std::fstream file(arguments[1], std::ios::in | std::ios::out | std::ios::binary | std::ios::ate);
  const size_t bytes = file.tellg();
  Warps warps;
  warps.count = bytes / sizeof(Lane);
  warps.lanes = sycl::malloc_shared<Lane>(warps.count, warps.queue);
  file.seekg(0).read(reinterpret_cast<char*>(warps.lanes), bytes);

  run_matrix_moves<1, false>(warps);
  run_matrix_moves<2, false>(warps);
  run_matrix_moves<4, false>(warps);
  run_matrix_moves<1, true>(warps);
  run_matrix_moves<2, true>(warps);
  run_matrix_moves<4, true>(warps);
  run_copy<4>(warps);
  run_copy<8>(warps);
  run_copy<16>(warps);
  warps.run([](Lane& lane, sycl::uint4*) { lane.d[0] = ptx::movmatrix(lane.a[0]); });
  warps.run([](Lane& lane, sycl::uint4*) {
    as<uint64_t>(lane.d) = ptx::shuffle(as<uint64_t>(lane.a), lane.option);
  });
  FORMS

  file.seekp(0).write(reinterpret_cast<char*>(warps.lanes), bytes);
}
