// tw_ptx<"name">(operands...) does what the PTX instruction of that name does. The migrator has checked the
// name and the operands' shapes.
#pragma once

#include "ptx_float.h"
#include "ptx_integer.h"
#include "ptx_memory.h"
#include "warp.h"

namespace tilewright::cuda {

/// Either side may be a list of parts, lowest first.
template <class I, class D, class Source>
void move(D& d, Source& source) {
  using T = typename I::First;
  if constexpr (kLength < Source >> 1) {
    constexpr int kBits = kWidth<T> / kLength<Source>;
    uint64_t whole = 0;
    each(source, [&](auto element, int i) {
      whole |= (read<uint32_t>(element) & ((1ull << kBits) - 1)) << i * kBits;
    });
    write(d, whole);
  } else if constexpr (kLength<D> > 1) {
    const auto whole = bits_of(read<T>(source));
    each(d, [&](auto& element, int i) { write(element, whole >> i * (kWidth<T> / kLength<D>)); });
  } else {
    write(d, read<T>(source));
  }
}

/// A second destination gets the complement. Each is then combined with `c`.
template <class I, class D, class A, class B>
void set_predicates(D& d, A a, B b, bool c = true) {
  const bool holds = compare<I>(read<typename I::First>(a), read<typename I::First>(b));
  each(d, [&](auto& element, int i) {
    const bool p = holds != (i == 1);
    write(element, I::has("or") ? p || c : I::has("xor") ? p != c : p && c);
  });
}

template <class I, class D, class A, class B, class... C>
void select(D& d, A a, B b, C... c) {
  using T = typename I::First;
  using S = typename I::Second;
  if constexpr (I::has("set"))
    write(d, compare<I>(read<S>(a), read<S>(b)) ? T(std::is_integral_v<T> ? -1 : 1) : T(0));
  else if constexpr (I::has("selp"))
    write(d, read<bool>(c...) ? read<T>(a) : read<T>(b));
  else
    write(d, read<S>(c...) >= 0 ? read<T>(a) : read<T>(b));
}

template <class I, class D, class A>
void shuffle_instruction(D& d, A a, int b, int c, unsigned) {
  const int source = shuffle_source(I::has("up")     ? Shuffle::Up
                                    : I::has("down") ? Shuffle::Down
                                    : I::has("bfly") ? Shuffle::Butterfly
                                                     : Shuffle::Index,
                                    b, c);
  const uint32_t value = ptx::shuffle(read<uint32_t>(a), source < 0 ? ptx::lane() : source);
  each(d, [&](auto& element, int i) { write(element, i == 0 ? value : source >= 0); });
}

template <class I, class A>
uint32_t warp_result(A operand, unsigned mask) {
  const auto a = read<std::conditional_t<I::has("vote"), bool, typename I::First>>(operand);
  if constexpr (I::has("ballot"))
    return __ballot_sync(mask, a);
  else if constexpr (I::has("all"))
    return __all_sync(mask, a);
  else if constexpr (I::has("any"))
    return __any_sync(mask, a);
  else if constexpr (I::has("uni"))
    return __uni_sync(mask, a);
  else if constexpr (I::has("add"))
    return __reduce_add_sync(mask, a);
  else if constexpr (I::has("min"))
    return __reduce_min_sync(mask, a);
  else if constexpr (I::has("max"))
    return __reduce_max_sync(mask, a);
  else if constexpr (I::has("and"))
    return __reduce_and_sync(mask, a);
  else if constexpr (I::has("or"))
    return __reduce_or_sync(mask, a);
  else
    return __reduce_xor_sync(mask, a);
}

template <class I>
uint64_t convert_address(uint64_t address) {
  if constexpr (!I::has("shared"))
    return address;
  else if constexpr (I::has("to"))
    return __cvta_generic_to_shared(reinterpret_cast<void*>(address));
  else
    return reinterpret_cast<uintptr_t>(__cvta_shared_to_generic(address));
}

/// The instructions whose first operand is their result.
template <class I, class D, class... Sources>
TILEWRIGHT_INLINE void compute(D& d, Sources&... sources) {
  using T = typename I::First;
  if constexpr (I::has("ldmatrix"))
    load_matrices<I>(d, sources...);
  else if constexpr (I::has("movmatrix"))
    write(d, ptx::movmatrix(read<uint32_t>(sources)...));
  else if constexpr (I::has("ld ldu"))
    load<I>(d, sources...);
  else if constexpr (I::has("atom"))
    atomic_instruction<I>(d, sources...);
  else if constexpr (I::has("mov"))
    move<I>(d, sources...);
  else if constexpr (I::has("cvta"))
    write(d, convert_address<I>(sources...));
  else if constexpr (I::has("pack"))
    write(d, pack<T>(read<int32_t>(sources)...));
  else if constexpr (I::has("cvt"))
    write(d, convert_instruction<I>(read<typename I::Second>(sources)...));
  else if constexpr (I::has("setp"))
    set_predicates<I>(d, sources...);
  else if constexpr (I::has("set selp slct"))
    select<I>(d, sources...);
  else if constexpr (I::has("shfl"))
    shuffle_instruction<I>(d, sources...);
  else if constexpr (I::has("vote redux"))
    write(d, warp_result<I>(sources...));
  else if constexpr (I::has("activemask"))
    write(d, __activemask());
  else if constexpr (std::is_integral_v<T>)
    integer_instruction<I>(d, sources...);
  else
    write(d, float_instruction<I>(read<T>(sources)...));
}

template <class Form, bool Saturates, class D, class A, class B, class C>
TILEWRIGHT_INLINE void multiply_matrices(D& d, A& a, B& b, C& c) {
  typename Form::A left;
  typename Form::B right;
  typename Form::C addend;
  typename Form::D result;
  gather(left, a);
  gather(right, b);
  gather(addend, c);
  if constexpr (Saturates)
    ptx::mma_satfinite<Form>(result, left, right, addend);
  else
    ptx::mma<Form>(result, left, right, addend);
  scatter(result, d);
}

}  // namespace tilewright::cuda

template <tw_text Name, class... Operands>
TILEWRIGHT_INLINE void tw_ptx(Operands&&... operands) {
  namespace cuda = tilewright::cuda;
  using I = cuda::Instruction<Name>;
  if constexpr (I::has("commit_group"))
    __pipeline_commit();
  else if constexpr (I::has("wait_group wait_all"))
    __pipeline_wait_prior(0);
  else if constexpr (I::has("cp"))
    cuda::copy_async(operands...);
  else if constexpr (I::has("st"))
    cuda::store<I>(operands...);
  else if constexpr (I::has("stmatrix"))
    cuda::store_matrices<I>(operands...);
  else if constexpr (I::has("red"))
    cuda::atomic_instruction<I>(tw_sink(), operands...);
  else if constexpr (I::has("bar barrier"))
    I::has("warp") ? __syncwarp() : __syncthreads();
  else if constexpr (I::has("membar fence"))
    I::has("cta") ? __threadfence_block() : I::has("sys") ? __threadfence_system() : __threadfence();
  else if constexpr (I::has("trap"))
    __trap();
  else
    cuda::compute<I>(operands...);
}

template <class Form, class... Operands>
TILEWRIGHT_INLINE void tw_mma(Operands... operands) {
  tilewright::cuda::multiply_matrices<Form, false>(operands...);
}

template <class Form, class... Operands>
TILEWRIGHT_INLINE void tw_mma_satfinite(Operands... operands) {
  tilewright::cuda::multiply_matrices<Form, true>(operands...);
}

/// A special register, such as %laneid.
template <tw_text Name>
uint32_t tw_special() {
  using I = tilewright::cuda::Instruction<Name>;
  const uint32_t own = 1u << tilewright::ptx::lane();
  if constexpr (I::has("laneid")) return tilewright::ptx::lane();
  if constexpr (I::has("warpid")) return tilewright::cuda::item().get_local_id(2) / warpSize;
  if constexpr (I::has("WARP_SZ")) return warpSize;
  if constexpr (I::has("dynamic_smem_size")) return tilewright::cuda::block().dynamic_bytes;
  if constexpr (I::has("x y z")) {
    const uint3 v = I::has("tid")     ? uint3(threadIdx)
                    : I::has("ntid")  ? uint3(blockDim)
                    : I::has("ctaid") ? uint3(blockIdx)
                                      : uint3(gridDim);
    return I::has("x") ? v.x : I::has("y") ? v.y : v.z;
  }
  return (I::has("lanemask_lt lanemask_le") ? own - 1 : 0) |
         (I::has("lanemask_eq lanemask_le lanemask_ge") ? own : 0) |
         (I::has("lanemask_gt lanemask_ge") ? 0 - own - own : 0);
}
