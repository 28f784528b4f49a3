// Every family of scalar PTX that the migrator translates. A macro's name gives its constraints.
#include "cases.cuh"

#define CASE(T, name, ...) \
  {                        \
    T x = 0;               \
    __VA_ARGS__;           \
    record(name, x);       \
  }
#define R_R(op, a) CASE(uint32_t, #op, asm(#op " %0, %1;" : "=r"(x) : "r"(a)))
#define R_RR(op, a, b) CASE(uint32_t, #op, asm(#op " %0, %1, %2;" : "=r"(x) : "r"(a), "r"(b)))
#define R_RRR(op, a, b, c) CASE(uint32_t, #op, asm(#op " %0, %1, %2, %3;" : "=r"(x) : "r"(a), "r"(b), "r"(c)))
#define H_HH(op, a, b) CASE(uint16_t, #op, asm(#op " %0, %1, %2;" : "=h"(x) : "h"(a), "h"(b)))
#define R_HH(op, a, b) CASE(uint32_t, #op, asm(#op " %0, %1, %2;" : "=r"(x) : "h"(a), "h"(b)))
#define L_R(op, a) CASE(uint64_t, #op, asm(#op " %0, %1;" : "=l"(x) : "r"(a)))
#define L_RR(op, a, b) CASE(uint64_t, #op, asm(#op " %0, %1, %2;" : "=l"(x) : "r"(a), "r"(b)))
#define L_RRL(op, a, b, c) CASE(uint64_t, #op, asm(#op " %0, %1, %2, %3;" : "=l"(x) : "r"(a), "r"(b), "l"(c)))
#define L_LL(op, a, b) CASE(uint64_t, #op, asm(#op " %0, %1, %2;" : "=l"(x) : "l"(a), "l"(b)))
#define L_LR(op, a, b) CASE(uint64_t, #op, asm(#op " %0, %1, %2;" : "=l"(x) : "l"(a), "r"(b)))
#define R_L(op, a) CASE(uint32_t, #op, asm(#op " %0, %1;" : "=r"(x) : "l"(a)))
#define F_F(op, a) CASE(float, #op, asm(#op " %0, %1;" : "=f"(x) : "f"(a)))
#define F_FF(op, a, b) CASE(float, #op, asm(#op " %0, %1, %2;" : "=f"(x) : "f"(a), "f"(b)))
#define F_FFF(op, a, b, c) CASE(float, #op, asm(#op " %0, %1, %2, %3;" : "=f"(x) : "f"(a), "f"(b), "f"(c)))
#define R_FF(op, a, b) CASE(uint32_t, #op, asm(#op " %0, %1, %2;" : "=r"(x) : "f"(a), "f"(b)))
#define H_FF(op, a, b) CASE(uint16_t, #op, asm(#op " %0, %1, %2;" : "=h"(x) : "f"(a), "f"(b)))
#define H_R(op, a) CASE(uint16_t, #op, asm(#op " %0, %1;" : "=h"(x) : "r"(a)))
#define R_H(op, a) CASE(uint32_t, #op, asm(#op " %0, %1;" : "=r"(x) : "h"(a)))
#define H_F(op, a) CASE(uint16_t, #op, asm(#op " %0, %1;" : "=h"(x) : "f"(a)))
#define R_F(op, a) CASE(uint32_t, #op, asm(#op " %0, %1;" : "=r"(x) : "f"(a)))
#define L_F(op, a) CASE(uint64_t, #op, asm(#op " %0, %1;" : "=l"(x) : "f"(a)))
#define F_H(op, a) CASE(float, #op, asm(#op " %0, %1;" : "=f"(x) : "h"(a)))
#define F_R(op, a) CASE(float, #op, asm(#op " %0, %1;" : "=f"(x) : "r"(a)))
#define F_D(op, a) CASE(float, #op, asm(#op " %0, %1;" : "=f"(x) : "d"(a)))
#define H_D(op, a) CASE(uint16_t, #op, asm(#op " %0, %1;" : "=h"(x) : "d"(a)))
#define R_D(op, a) CASE(uint32_t, #op, asm(#op " %0, %1;" : "=r"(x) : "d"(a)))
#define D_L(op, a) CASE(double, #op, asm(#op " %0, %1;" : "=d"(x) : "l"(a)))
#define D_DD(op, a, b) CASE(double, #op, asm(#op " %0, %1, %2;" : "=d"(x) : "d"(a), "d"(b)))
#define D_DDD(op, a, b, c) CASE(double, #op, asm(#op " %0, %1, %2, %3;" : "=d"(x) : "d"(a), "d"(b), "d"(c)))

__device__ __forceinline__ void single_instructions(const Inputs& in, Recorder& record) {
  const uint32_t r0 = in.r[0], r1 = in.r[1], r2 = in.r[2], n0 = in.small[0], n1 = in.small[1];
  const uint32_t h0 = in.h[0], h1 = in.h[1], h2 = in.h[2], b0 = in.b[0], b1 = in.b[1], b2 = in.b[2];
  const uint32_t divisor = r1 + 1 <= 1 ? 7 : r1 >> n1 % 32 | 2;
  const uint16_t s0 = h0, s1 = h1;
  const uint64_t l0 = in.l[0], l1 = in.l[1];
  const float f0 = in.f[0], f1 = in.f[1], f2 = in.f[2];
  const double d0 = in.d[0], d1 = in.d[1], d2 = in.d[2];
  R_R(abs.s32, r0) R_R(neg.s32, r0) R_R(not.b32, r0) R_R(cnot.b32, r0) R_R(popc.b32, r0) R_R(clz.b32, r0)
  R_R(brev.b32, r0) R_R(bfind.u32, r0) R_R(bfind.s32, r0) R_R(bfind.shiftamt.s32, r0) R_R(cvt.s32.s8, r0)
  R_R(cvt.u32.u16, r0) R_R(cvt.sat.s8.s32, r0) R_R(cvt.sat.u8.s32, r0) R_R(cvt.sat.u32.s32, r0)
  R_R(cvt.sat.s32.u32, r0)
  R_RR(add.s32, r0, r1) R_RR(add.sat.s32, r0, r1) R_RR(sub.u32, r0, r1) R_RR(sub.sat.s32, r0, r1)
  R_RR(mul.lo.s32, r0, r1) R_RR(mul.hi.s32, r0, r1) R_RR(mul.hi.u32, r0, r1) R_RR(mul24.lo.s32, r0, r1)
  R_RR(mul24.hi.s32, r0, r1) R_RR(mul24.hi.u32, r0, r1) R_RR(min.s32, r0, r1) R_RR(max.u32, r0, r1)
  R_RR(and.b32, r0, r1) R_RR(or.b32, r0, r1) R_RR(xor.b32, r0, r1) R_RR(set.lt.u32.s32, r0, r1)
  R_RR(set.hs.f32.u32, r0, r1)
  R_RR(div.s32, r0, divisor) R_RR(div.u32, r0, divisor) R_RR(rem.s32, r0, divisor) R_RR(rem.u32, r0, divisor)
  R_RR(shl.b32, r0, n0) R_RR(shr.s32, r0, n0) R_RR(shr.u32, r0, n0)
  R_RRR(mad.lo.s32, r0, r1, r2) R_RRR(mad.hi.s32, r0, r1, r2) R_RRR(mad24.lo.u32, r0, r1, r2)
  R_RRR(sad.s32, r0, r1, r2) R_RRR(sad.u32, r0, r1, r2) R_RRR(dp4a.s32.s32, r0, r1, r2)
  R_RRR(dp4a.u32.s32, r0, r1, r2) R_RRR(dp2a.lo.s32.u32, r0, r1, r2) R_RRR(dp2a.hi.u32.s32, r0, r1, r2)
  R_RRR(prmt.b32, r0, r1, r2) R_RRR(prmt.b32.f4e, r0, r1, r2) R_RRR(prmt.b32.b4e, r0, r1, r2)
  R_RRR(prmt.b32.rc8, r0, r1, r2) R_RRR(prmt.b32.ecl, r0, r1, r2) R_RRR(prmt.b32.ecr, r0, r1, r2)
  R_RRR(prmt.b32.rc16, r0, r1, r2) R_RRR(slct.b32.s32, r0, r1, r2)
  R_RRR(shf.l.wrap.b32, r0, r1, n0) R_RRR(shf.l.clamp.b32, r0, r1, n0) R_RRR(shf.r.wrap.b32, r0, r1, n0)
  R_RRR(shf.r.clamp.b32, r0, r1, n0)
  R_RRR(bfe.u32, r0, n0, n1) R_RRR(bfe.s32, r0, n0, n1)
  H_HH(add.u16, s0, s1) H_HH(mul.hi.s16, s0, s1) H_HH(mul.lo.u16, s0, s1) H_HH(max.s16, s0, s1)
  R_HH(mul.wide.s16, s0, s1) R_HH(mul.wide.u16, s0, s1)
  L_R(cvt.s64.s32, r0) L_R(cvt.u64.u32, r0)
  L_RR(mul.wide.s32, r0, r1) L_RR(mul.wide.u32, r0, r1)
  L_RRL(mad.wide.s32, r0, r1, l0)
  L_LL(sub.s64, l0, l1) L_LL(mul.lo.s64, l0, l1) L_LL(mul.hi.s64, l0, l1) L_LL(mul.hi.u64, l0, l1)
  L_LL(min.s64, l0, l1)
  L_LR(shl.b64, l0, n0) L_LR(shr.s64, l0, n0)
  R_L(popc.b64, l0) R_L(clz.b64, l0) R_L(bfind.s64, l0) R_L(cvt.u32.u64, l0) R_L(cvt.sat.s32.s64, l0)
  F_F(abs.f32, f0) F_F(neg.ftz.f32, f0) F_F(rcp.rn.f32, f0) F_F(rcp.rz.f32, f0) F_F(sqrt.rn.f32, f0)
  F_F(sqrt.rp.f32, f0) F_F(cvt.rni.f32.f32, f0) F_F(cvt.rzi.f32.f32, f0) F_F(cvt.rmi.f32.f32, f0)
  F_F(cvt.rpi.ftz.f32.f32, f0) F_F(cvt.sat.f32.f32, f0)
  F_FF(add.rn.f32, f0, f1) F_FF(add.rz.f32, f0, f1) F_FF(add.rm.f32, f0, f1) F_FF(sub.rp.f32, f0, f1)
  F_FF(add.rn.ftz.sat.f32, f0, f1) F_FF(mul.rn.f32, f0, f1) F_FF(mul.rm.f32, f0, f1)
  F_FF(mul.rz.ftz.f32, f0, f1) F_FF(div.rn.f32, f0, f1) F_FF(div.rp.f32, f0, f1) F_FF(min.f32, f0, f1)
  F_FF(max.f32, f0, f1) F_FF(max.NaN.f32, f0, f1) F_FF(copysign.f32, f0, f1)
  F_FFF(fma.rn.f32, f0, f1, f2) F_FFF(fma.rz.f32, f0, f1, f2) F_FFF(fma.rm.f32, f0, f1, f2)
  F_FFF(fma.rp.f32, f0, f1, f2) F_FFF(mad.rn.sat.f32, f0, f1, f2)
  R_FF(set.eq.u32.f32, f0, f1) R_FF(set.ne.u32.f32, f0, f1) R_FF(set.neu.u32.f32, f0, f1)
  R_FF(set.ge.s32.f32, f0, f1) R_FF(set.ltu.u32.f32, f0, f1) R_FF(set.nan.u32.f32, f0, f1)
  R_FF(cvt.rn.f16x2.f32, f0, f1) R_FF(cvt.rz.relu.f16x2.f32, f0, f1) R_FF(cvt.rn.bf16x2.f32, f0, f1)
  R_FF(cvt.rn.satfinite.f16x2.f32, f0, f1)
  H_FF(cvt.rn.satfinite.e4m3x2.f32, f0, f1) H_FF(cvt.rn.satfinite.e5m2x2.f32, f0, f1)
  H_FF(cvt.rn.satfinite.relu.e4m3x2.f32, f0, f1)
  H_R(cvt.rn.satfinite.e4m3x2.f16x2, h0) H_R(cvt.rn.f16.s32, h0) H_R(cvt.rz.bf16.u32, h0)
  R_H(cvt.rn.f16x2.e4m3x2, s0) R_H(cvt.rn.f16x2.e5m2x2, s0) R_H(cvt.rni.s32.f16, s0) R_H(cvt.rzi.u32.bf16, s0)
  H_F(cvt.rn.f16.f32, f0) H_F(cvt.rz.f16.f32, f0) H_F(cvt.rm.f16.f32, f0) H_F(cvt.rp.f16.f32, f0)
  H_F(cvt.rn.bf16.f32, f0) H_F(cvt.rz.bf16.f32, f0) H_F(cvt.rn.relu.bf16.f32, f0) H_F(cvt.rni.s16.f32, f0)
  R_F(cvt.rni.s32.f32, f0) R_F(cvt.rzi.u32.f32, f0) R_F(cvt.rmi.s32.f32, f0) R_F(cvt.rni.sat.s8.f32, f0)
  R_F(cvt.rna.tf32.f32, f0) R_F(cvt.rn.tf32.f32, f0)
  L_F(cvt.rzi.s64.f32, f0) L_F(cvt.rpi.u64.f32, f0)
  F_H(cvt.f32.f16, s0) F_H(cvt.f32.bf16, s0) F_H(cvt.rn.f32.s16, s0)
  F_R(cvt.rn.f32.s32, r0) F_R(cvt.rz.f32.u32, r0) F_R(cvt.rm.f32.s32, r0)
  F_D(cvt.rn.f32.f64, d0) F_D(cvt.rp.f32.f64, d0)
  H_D(cvt.rn.f16.f64, d0)
  R_D(cvt.rni.s32.f64, d0) R_D(cvt.rzi.u32.f64, d0)
  D_L(cvt.rn.f64.s64, l0) D_L(cvt.rz.f64.u64, l0)
  D_DD(add.rn.f64, d0, d1) D_DD(mul.rn.f64, d0, d1) D_DD(div.rn.f64, d0, d1) D_DD(min.f64, d0, d1)
  D_DDD(fma.rn.f64, d0, d1, d2)
  R_RR(add.rn.f16x2, h0, h1) R_RR(sub.rn.sat.f16x2, h0, h1) R_RR(mul.rn.f16x2, h0, h1)
  R_RR(add.rn.ftz.f16x2, h0, h1) R_RR(min.f16x2, h0, h1) R_RR(max.NaN.f16x2, h0, h1)
  R_RRR(fma.rn.f16x2, h0, h1, h2) R_RRR(fma.rn.relu.f16x2, h0, h1, h2)
  R_RR(add.rn.bf16x2, b0, b1) R_RR(mul.rn.bf16x2, b0, b1) R_RR(max.bf16x2, b0, b1)
  R_RRR(fma.rn.bf16x2, b0, b1, b2)
  R_RR(cvt.pack.sat.s16.s32, r0, n0 - 35) R_RRR(cvt.pack.sat.s8.s32.b32, n0 * 9 - 300, r0, r1)
  H_HH(mul.rn.f16, s0, s1) H_HH(sub.rn.bf16, s0, s1)
}

template <int Table>
__device__ uint32_t lop3(uint32_t a, uint32_t b, uint32_t c) {
  uint32_t x;
  asm("lop3.b32 %0, %1, %2, %3, %4;" : "=r"(x) : "r"(a), "r"(b), "r"(c), "n"(Table));
  return x;
}

#define QUOTE(x) #x
#define TEXT(x) QUOTE(x)
#define SHIFT 5
#if __CUDA_ARCH__ >= 800
#define OPCODE "xor.b32"
#else
#define OPCODE "and.b32"
#endif
#define SHUFFLE(mode, b, c)                                                                    \
  CASE(uint64_t, "shfl." #mode,                                                                \
       asm volatile("{ .reg .pred p; .reg .b32 v, q; shfl.sync." #mode ".b32 v|p, %1, %2, " #c \
                    ", -1; selp.b32 q, 1, 0, p; mov.b64 %0, {v, q}; }"                         \
                    : "=l"(x) : "r"(r0), "r"(b)))

__device__ __forceinline__ void statements(const Inputs& in, Recorder& record) {
  const uint32_t r0 = in.r[0], r1 = in.r[1], r2 = in.r[2], n0 = in.small[0], n1 = in.small[1];
  record("lop3", lop3<0xea>(r0, r1, r2) + 3 * lop3<0x1b>(r0, r1, r2));
  CASE(uint32_t, "bfi", asm("bfi.b32 %0, %1, %2, %3, %4;" : "=r"(x) : "r"(r0), "r"(r1), "r"(n0), "r"(n1)))
  CASE(uint32_t, "macros", asm(OPCODE " %0, %1, %2; shl.b32 %0, %0, " TEXT(SHIFT) ";" : "=r"(x) : "r"(r0), "r"(r1)))
  CASE(uint32_t, "integers", asm("add.s32 %0, %1, -7; xor.b32 %0, %0, 0xF0000000U; mad.lo.s32 %0, %0, 017, 0b101;"
                                 : "=r"(x) : "r"(r0)))
  CASE(float, "reals", asm("fma.rn.f32 %0, %1, 0fBFC00000, 1.25e-1;" : "=f"(x) : "f"(in.f[0])))
  CASE(uint32_t, "swap", uint32_t y = r1; x = r0;
       asm volatile("{.reg .b32 t; mov.b32 t, %2; mov.b32 %1, %3; mov.b32 %0, t;}" : "=&r"(x), "=&r"(y) : "r"(y), "r"(x));
       x -= 3 * y)
  CASE(uint32_t, "predicates", x = r2;
       asm("{ .reg .pred p, q, s<2>; setp.lt.s32 p|q, %1, %2; setp.gt.and.u32 s0|s1, %1, %0, !q;\n"
           "  @p add.s32 %0, %0, 1;  // a comment; with a semicolon\n"
           "  @!s0 xor.b32 %0, %0, 16; or.pred p, s1, q; not.pred p, p; @p neg.s32 %0, %0; }"
           : "+r"(x) : "r"(r0), "r"(r1)))
  CASE(uint32_t, "scopes", asm(R"({
         .reg .u32 t;
         mov.u32 t, %1;
         { .reg .u32 t; mov.u32 t, 9; add.u32 %0, %0, t; }
         add.u32 %0, %0, t;
       })" : "+r"(x) : "r"(r0)))
  CASE(uint32_t, "loop", asm("{ .reg .pred p; .reg .u32 i; mov.u32 i, %1; AGAIN: setp.eq.u32 p, i, 0; @p bra DONE;"
                             "add.u32 %0, %0, i; sub.u32 i, i, 1; bra AGAIN; DONE: }" : "+r"(x) : "r"(n1)))
  CASE(uint64_t, "carry", asm("{ .reg .u32 a, b; add.cc.u32 a, %1, %2; addc.u32 b, %3, 0; sub.cc.u32 a, a, %3;"
                              "subc.u32 b, b, %1; mad.lo.cc.u32 a, %1, %2, a; madc.hi.u32 b, %1, %2, b;"
                              "mov.b64 %0, {a, b}; }" : "=l"(x) : "r"(r0), "r"(r1), "r"(r2)))
  CASE(uint32_t, "parts", asm("{ .reg .b16 a, b; mov.b32 {a, b}, %1; mov.b32 {_, a}, %2; mov.b32 %0, {b, a}; }"
                              : "=r"(x) : "r"(r0), "r"(r1)))
  CASE(uint32_t, "registers", asm("{ .reg .u32 a, b; mov.u32 a, %%laneid; mov.u32 b, %%lanemask_gt; mad.lo.u32 a, b, 5, a;"
                                  "mov.u32 b, %tid.x; mad.lo.u32 a, a, 7, b; mov.u32 b, %%ctaid.x; mad.lo.u32 a, a, 9, b;"
                                  "mov.u32 b, %%nctaid.x; add.u32 %0, a, b; }" : "=r"(x)))
  SHUFFLE(up, n1 % 9, 0x1000) SHUFFLE(down, n1 % 9, 0x181f) SHUFFLE(bfly, n1, 31) SHUFFLE(idx, n1, 0x101f)
  CASE(uint32_t, "vote", asm volatile("{ .reg .pred p, q; setp.gt.u32 p, %1, 1; vote.sync.ballot.b32 %0, !p, -1;"
                                      "vote.sync.all.pred q, p, -1; @q mov.u32 %0, 77; }" : "=r"(x) : "r"(n1)))
  CASE(uint32_t, "redux", asm volatile("redux.sync.min.s32 %0, %1, 0xffffffff;" : "=r"(x) : "r"(r0)))
}

__device__ __forceinline__ void memory(const Inputs& in, Recorder& record) {
  __shared__ __align__(16) uint32_t tile[128][4];
  uint32_t own;
  asm("{ .reg .u64 t; cvta.to.shared.u64 t, %1; cvt.u32.u64 %0, t; }" : "=r"(own) : "l"(tile[threadIdx.x]));
  const uint32_t other = __cvta_generic_to_shared(tile[threadIdx.x ^ 37]);
  CASE(uint32_t, "ld.s8", asm("ld.global.nc.L1::no_allocate.s8 %0, [%1+1];" : "=r"(x) : "l"(in.r)))
  CASE(uint32_t, "ld.u16", asm("ld.u16 %0, [%1 + -2];" : "=r"(x) : "l"(in.r + 1)))
  asm volatile("st.shared.v4.u32 [%0], {%1, %2, 5, %1}; bar.sync 0;" ::"r"(own), "r"(in.r[0]), "r"(in.r[1]) : "memory");
  CASE(uint64_t, "ld.v2", asm volatile("{ .reg .b32 a, b; ld.shared::cta.v2.b32 {a, b}, [%1+8]; mov.b64 %0, {b, a}; }"
                                       : "=l"(x) : "r"(other) : "memory"))
  __syncthreads();
  CASE(uint32_t, "atom", asm volatile("red.shared.add.s32 [%1], %2; atom.shared.max.s32 %0, [%1], %2; membar.cta;"
                                      "atom.shared.cas.b32 %0, [%1+8], 5, %0; atom.shared.inc.u32 %0, [%1+8], 9;"
                                      : "=&r"(x) : "r"(other), "r"(in.r[2]) : "memory"))
  __syncthreads();
  const Inputs* aligned = reinterpret_cast<const Inputs*>(reinterpret_cast<uintptr_t>(&in) + 8 & ~uintptr_t(15));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2; cp.async.wait_all;"
               ::"r"(own), "l"(aligned), "r"(in.small[0] % 17) : "memory");
  __syncthreads();
  record("cp.async", tile[threadIdx.x][0] + 3 * tile[threadIdx.x][1] + 5 * tile[threadIdx.x][3]);
  __syncthreads();
  asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};"
               ::"r"(own), "r"(in.r[0]), "r"(in.r[1]), "r"(in.h[0]), "r"(in.h[1]) : "memory");
  __syncthreads();
  CASE(uint32_t, "matrices", asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];"
                                          "movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "=r"(x) : "r"(other) : "memory"))
}

__global__ void cases(const Inputs* all, Recorder record) {
  const Inputs& in = all[blockIdx.x * blockDim.x + threadIdx.x];
  single_instructions(in, record);
  statements(in, record);
  memory(in, record);
}

int main(int count, char**) { return run_cases(cases, count > 1); }
