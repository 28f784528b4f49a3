// ---- The instructions ----

#ifndef TILEWRIGHT_MAX_WARPS
#define TILEWRIGHT_MAX_WARPS 32
#endif

namespace tilewright::ptx {

enum class Mode { Fast, Exact };

#ifdef TILEWRIGHT_EXACT_MMA
constexpr Mode kDefaultMode = Mode::Exact;
#else
constexpr Mode kDefaultMode = Mode::Fast;
#endif

TILEWRIGHT_INLINE unsigned lane() {
  return sycl::ext::oneapi::this_work_item::get_sub_group().get_local_linear_id() % 32;
}

TILEWRIGHT_INLINE void sync_warp() {
  sycl::group_barrier(sycl::ext::oneapi::this_work_item::get_sub_group());
}

namespace detail {

constexpr int kBoardWords = 6;
static sycl::ext::oneapi::experimental::work_group_static<uint32_t[TILEWRIGHT_MAX_WARPS * kBoardWords * 32]>
    boards;

/// Local memory on which a warp's lanes show each other their registers. One write and any number of reads
/// replace a shuffle for each read. Only the latest Board of a warp is valid.
class Board {
 public:
  /// Waits until every lane has finished with the last one.
  TILEWRIGHT_INLINE Board()
      : words_(*&boards +
               sycl::ext::oneapi::this_work_item::get_sub_group().get_group_linear_id() * kBoardWords * 32) {
    sync_warp();
  }

  /// Writes this lane's words from `first` on. The others see them after `sync_warp`.
  template <int Words>
  TILEWRIGHT_INLINE void show(const void* registers, int first = 0) const {
    uint32_t words[Words];
    __builtin_memcpy(words, registers, sizeof words);
#pragma unroll
    for (int i = 0; i < Words; ++i) words_[(first + i) * 32 + lane()] = words[i];
  }

  TILEWRIGHT_INLINE uint32_t word(unsigned lane, unsigned index) const { return words_[index * 32 + lane]; }

  /// An element of what was shown from word `first` on, in the low bits.
  template <int Bits>
  TILEWRIGHT_INLINE auto element(Position at, int first = 0) const {
    const unsigned index = first + at.slot * Bits / 32;
    if constexpr (Bits == 64) {
      return word(at.lane, index) | uint64_t(word(at.lane, index + 1)) << 32;
    } else {
      return word(at.lane, index) >> at.slot * Bits % 32;
    }
  }

 private:
  uint32_t* words_;
};

/// This lane's elements of C, in the order of D's slots.
template <class Form>
TILEWRIGHT_INLINE void read_c(typename Form::OperandD::Value* sums, const typename Form::C& c) {
  using C = typename Form::OperandC;
  using D = typename Form::OperandD;
  if constexpr (!std::is_same_v<C, D>) {
    const Board board;
    board.show<C::kWords>(c);
    sync_warp();
#pragma unroll
    for (unsigned slot = 0; slot < D::kSlots; ++slot)
      sums[slot] = C::value(board.element<C::kBits>(C::position(D::element({lane(), slot}))));
  } else {
#pragma unroll
    for (unsigned slot = 0; slot < D::kSlots; ++slot) {
      if constexpr (C::kBits == 16) {
        sums[slot] = C::value(c[slot / 2] >> slot % 2 * 16);
      } else {
        sums[slot] = c[slot];
      }
    }
  }
}

template <class Form>
TILEWRIGHT_INLINE void write_d(typename Form::D& d, const typename Form::OperandD::Value* sums) {
  using D = typename Form::OperandD;
#pragma unroll
  for (unsigned i = 0; i < std::extent_v<typename Form::D>; ++i) {
    if constexpr (D::kBits == 16) {
      d[i] = D::bits(sums[2 * i]) | D::bits(sums[2 * i + 1]) << 16;
    } else {
      d[i] = D::value(D::bits(sums[i]));
    }
  }
}

/// Each lane shows its part of A and B, and reads the rows and columns that its elements of D need.
template <class Form, class Rule>
TILEWRIGHT_INLINE void multiply(typename Form::D& d, const typename Form::A& a, const typename Form::B& b,
                                const typename Form::C& c) {
  using A = typename Form::OperandA;
  using B = typename Form::OperandB;
  using D = typename Form::OperandD;
  // Only f64 outgrows the board. Its registers go in the order of k, so each round is like the first.
  constexpr int kRounds = (A::kWords + B::kWords + kBoardWords - 1) / kBoardWords;
  static_assert(kRounds == 1 || A::kBits == 64);
  constexpr int kWordsOfA = A::kWords / kRounds;
  typename D::Value sums[D::kSlots];
  read_c<Form>(sums, c);
#pragma unroll
  for (int round = 0; round < kRounds; ++round) {
    const Board board;
    board.show<kWordsOfA>(a + round * A::kSlots / kRounds);
    board.show<B::kWords / kRounds>(b + round * B::kSlots / kRounds, kWordsOfA);
    sync_warp();
#pragma unroll
    for (unsigned slot = 0; slot < D::kSlots; ++slot) {
      const Element at = D::element({lane(), slot});
      const auto row = [=](unsigned k) {
        return A::value(board.element<A::kBits>(A::position({at.row, k, at.block})));
      };
      const auto column = [=](unsigned k) {
        return B::value(board.element<B::kBits>(B::position({k, at.column, at.block}), kWordsOfA));
      };
      sums[slot] = Rule::template dot<Form::kDepth / kRounds, D>(row, column, sums[slot]);
    }
  }
  write_d<Form>(d, sums);
}

template <bool Transposed>
TILEWRIGHT_INLINE Element oriented(Element at) {
  return Transposed ? Element{at.column, at.row, 0} : at;
}

/// One register from its two 16-bit halves.
template <class Half>
TILEWRIGHT_INLINE uint32_t pair_of(Half half) {
  return (half(0) & 0xffff) | half(1) << 16;
}

}  // namespace detail

/// mma.sync: d = a b + c. `Form` is the instruction's name, such as m16n8k16_row_col_f32_f16_f16_f32. `d` may
/// be any of the other operands.
template <class Form, Mode kMode = kDefaultMode>
TILEWRIGHT_INLINE void mma(typename Form::D& d, const typename Form::A& a, const typename Form::B& b,
                           const typename Form::C& c) {
  constexpr bool kExact = kMode == Mode::Exact || std::is_integral_v<typename Form::OperandD::Value>;
  detail::multiply<Form, std::conditional_t<kExact, typename Form::ExactRule, detail::FmaChain>>(d, a, b, c);
}

/// mma.sync with .satfinite: a result beyond int32 is clamped.
template <class Form>
TILEWRIGHT_INLINE void mma_satfinite(typename Form::D& d, const typename Form::A& a,
                                     const typename Form::B& b, const typename Form::C& c) {
  static_assert(std::is_integral_v<typename Form::OperandD::Value>, "only integer forms have .satfinite");
  detail::multiply<Form, detail::IntegerSum<true>>(d, a, b, c);
}

/// Loads N matrices of 8 x 8 16-bit elements. Lane 8 * i + r names row r of matrix i, and lanes from 8 * N on
/// name nothing. Lane l gets elements 2 * (l % 4) and the next of row l / 4, or transposed, of that column.
template <int N, bool Transposed = false>
TILEWRIGHT_INLINE void ldmatrix(std::uint32_t (&registers)[N], const void* row) {
  static_assert(N == 1 || N == 2 || N == 4, "ldmatrix has .x1, .x2 and .x4");
  const detail::Board board;
  if (lane() < 8 * N) board.show<4>(__builtin_assume_aligned(row, 16));
  sync_warp();
#pragma unroll
  for (unsigned i = 0; i < N; ++i) {
    registers[i] = detail::pair_of([&](unsigned slot) {
      const detail::Element at = detail::oriented<Transposed>(detail::matrix_8x8::element({lane(), slot}));
      return board.element<16>({8 * i + at.row, at.column});
    });
  }
}

/// The reverse of ldmatrix.
template <int N, bool Transposed = false>
TILEWRIGHT_INLINE void stmatrix(void* row, const std::uint32_t (&registers)[N]) {
  static_assert(N == 1 || N == 2 || N == 4, "stmatrix has .x1, .x2 and .x4");
  const detail::Board board;
  board.show<N>(registers);
  sync_warp();
  if (lane() < 8 * N) {
#pragma unroll
    for (unsigned i = 0; i < 4; ++i) {
      const std::uint32_t word = detail::pair_of([&](unsigned half) {
        const detail::Element at = detail::oriented<Transposed>({lane() % 8, 2 * i + half, 0});
        return board.element<16>(detail::matrix_8x8::position(at), lane() / 8);
      });
      __builtin_memcpy(static_cast<char*>(__builtin_assume_aligned(row, 16)) + 4 * i, &word, 4);
    }
  }
  sync_warp();
}

/// Transposes one matrix that is held as ldmatrix leaves it.
TILEWRIGHT_INLINE std::uint32_t movmatrix(std::uint32_t source) {
  using Map = detail::matrix_8x8;
  const detail::Board board;
  board.show<1>(&source);
  sync_warp();
  return detail::pair_of([&](unsigned slot) {
    return board.element<16>(Map::position(detail::oriented<true>(Map::element({lane(), slot}))));
  });
}

/// The `value` of lane `source` modulo 32.
template <class T>
TILEWRIGHT_INLINE T shuffle(T value, unsigned source) {
  constexpr int kWords = (sizeof(T) + 3) / 4;
  static_assert(kWords <= detail::kBoardWords, "shuffle takes at most 24 bytes");
  std::uint32_t words[kWords] = {};
  __builtin_memcpy(words, &value, sizeof value);
  const detail::Board board;
  board.show<kWords>(words);
  sync_warp();
#pragma unroll
  for (int i = 0; i < kWords; ++i) words[i] = board.word(source % 32, i);
  __builtin_memcpy(static_cast<void*>(&value), words, sizeof value);
  return value;
}

/// cp.async: copies `source_bytes`, and fills the rest of `Bytes` with zeros. It finishes before it returns,
/// so committing and waiting have nothing to do.
template <int Bytes>
TILEWRIGHT_INLINE void cp_async(void* target, const void* source, std::uint32_t source_bytes = Bytes) {
  static_assert(Bytes == 4 || Bytes == 8 || Bytes == 16, "cp.async copies 4, 8 or 16 bytes");
  using Word = std::uint32_t __attribute__((may_alias));
  if (source_bytes >= Bytes) {
#pragma unroll
    for (int i = 0; i < Bytes / 4; ++i) static_cast<Word*>(target)[i] = static_cast<const Word*>(source)[i];
    return;
  }
#pragma unroll 1
  for (unsigned i = 0; i < Bytes; ++i)
    static_cast<char*>(target)[i] = i < source_bytes ? static_cast<const char*>(source)[i] : 0;
}

TILEWRIGHT_INLINE void cp_async_commit_group() {}
template <int Pending>
TILEWRIGHT_INLINE void cp_async_wait_group() {}
TILEWRIGHT_INLINE void cp_async_wait_all() {}

}  // namespace tilewright::ptx
