"""Tile programs that several test files use."""

import tilewright.language as T

SQUARE = T.GemmWarpPolicy.Square


def elementwise(function, n, in_dtypes, out_dtype, block=1024):
    """Out[i] = function(A[i]) or function(A[i], B[i]). `function` may be a macro."""

    @T.macro
    def apply(out, *inputs):
        with T.Kernel(T.ceildiv(n, block), threads=128) as bx:
            for i in T.Parallel(block):
                out[bx * block + i] = function(*[x[bx * block + i] for x in inputs])

    def unary(A: T.Tensor((n,), in_dtypes[0]), Out: T.Tensor((n,), out_dtype)):
        apply(Out, A)

    def binary(
        A: T.Tensor((n,), in_dtypes[0]), B: T.Tensor((n,), in_dtypes[-1]), Out: T.Tensor((n,), out_dtype)
    ):
        apply(Out, A, B)

    return T.prim_func(unary if len(in_dtypes) == 1 else binary)


def gemm(
    m,
    n,
    k,
    *,
    tile=(64, 64, 32),
    dtype="float16",
    b_dtype=None,
    accum="float32",
    out=None,
    transpose_a=False,
    transpose_b=False,
    a_in_registers=False,
    b_in_registers=False,
    accumulate=False,
    stages=2,
    threads=128,
    policy=SQUARE,
    precision=None,
    panel=0,
):
    bm, bn, bk = tile
    b_dtype = b_dtype or dtype
    a_tile = (bk, bm) if transpose_a else (bm, bk)
    b_tile = (bn, bk) if transpose_b else (bk, bn)

    @T.prim_func
    def matmul(
        A: T.Tensor((k, m) if transpose_a else (m, k), dtype),
        B: T.Tensor((n, k) if transpose_b else (k, n), b_dtype),
        C: T.Tensor((m, n), out or accum),
    ):
        with T.Kernel(T.ceildiv(n, bn), T.ceildiv(m, bm), threads=threads) as (bx, by):
            a_shared = T.alloc_shared(a_tile, dtype)
            b_shared = T.alloc_shared(b_tile, b_dtype)
            a = T.alloc_fragment(a_tile, dtype) if a_in_registers else a_shared
            b = T.alloc_fragment(b_tile, b_dtype) if b_in_registers else b_shared
            c = T.alloc_fragment((bm, bn), accum)
            T.use_swizzle(panel, enable=panel > 0)
            if accumulate:
                T.copy(C[by * bm, bx * bn], c)
            else:
                T.clear(c)
            for step in T.Pipelined(T.ceildiv(k, bk), num_stages=stages):
                T.copy(A[step * bk, by * bm] if transpose_a else A[by * bm, step * bk], a_shared)
                T.copy(B[bx * bn, step * bk] if transpose_b else B[step * bk, bx * bn], b_shared)
                if a_in_registers:
                    T.copy(a_shared, a)
                if b_in_registers:
                    T.copy(b_shared, b)
                T.gemm(a, b, c, transpose_a, transpose_b, policy, precision=precision)
            T.copy(c, C[by * bm, bx * bn])

    return matmul


def attention(heads, seq, dim, *, causal, block_m=64, block_n=64, stages=2, threads=128):
    scale = dim**-0.5 * 1.4426950408889634
    shape = (seq, heads, dim)
    rows = T.GemmWarpPolicy.FullRow

    @T.prim_func
    def flash(
        Q: T.Tensor(shape, "float16"),
        K: T.Tensor(shape, "float16"),
        V: T.Tensor(shape, "float16"),
        Out: T.Tensor(shape, "float16"),
    ):
        with T.Kernel(T.ceildiv(seq, block_m), heads, threads=threads) as (tile, head):
            q = T.alloc_shared((block_m, dim), "float16")
            keys = T.alloc_shared((block_n, dim), "float16")
            values = T.alloc_shared((block_n, dim), "float16")
            scores = T.alloc_fragment((block_m, block_n), "float32")
            weights = T.alloc_fragment((block_m, block_n), "float16")
            result = T.alloc_fragment((block_m, dim), "float32")
            peak, old_peak, shrink, part, total = (T.alloc_fragment(block_m, "float32") for _ in range(5))

            first = tile * block_m
            T.copy(Q[first : first + block_m, head, :], q)
            T.clear(result)
            T.clear(total)
            T.fill(peak, -T.infinity("float32"))
            visible = T.min(seq, first + block_m) if causal else seq
            for k in T.Pipelined(T.ceildiv(visible, block_n), num_stages=stages):
                T.copy(K[k * block_n : (k + 1) * block_n, head, :], keys)
                for i, j in T.Parallel(block_m, block_n):
                    key = k * block_n + j
                    hidden = key >= seq or (causal and key > first + i)
                    scores[i, j] = T.if_then_else(hidden, -T.infinity("float32"), 0)
                T.gemm(q, keys, scores, transpose_B=True, policy=rows)
                T.copy(peak, old_peak)
                T.reduce_max(scores, peak, dim=1, clear=False)
                for i in T.Parallel(block_m):
                    shrink[i] = T.exp2((old_peak[i] - peak[i]) * scale)
                for i, j in T.Parallel(block_m, block_n):
                    scores[i, j] = T.exp2((scores[i, j] - peak[i]) * scale)
                T.reduce_sum(scores, part, dim=1)
                for i in T.Parallel(block_m):
                    total[i] = total[i] * shrink[i] + part[i]
                for i, j in T.Parallel(block_m, dim):
                    result[i, j] *= shrink[i]
                T.copy(scores, weights)
                T.copy(V[k * block_n : (k + 1) * block_n, head, :], values)
                T.gemm(weights, values, result, policy=rows)
            for i, j in T.Parallel(block_m, dim):
                result[i, j] /= total[i]
            T.copy(result, Out[first : first + block_m, head, :])

    return flash


def allocate(space, shape, dtype):
    return (T.alloc_shared if space == "shared" else T.alloc_fragment)(shape, dtype)


def tiled_copy(shape, tile, route, dtype="float16", out=None, threads=128):
    """Copies A to B tile by tile, through one buffer for each space in `route`."""

    def through(source, target):
        for space in route:
            stop = allocate(space, tile, dtype)
            T.copy(source, stop)
            source = stop
        T.copy(source, target)

    @T.prim_func
    def copy(A: T.Tensor(shape, dtype), B: T.Tensor(shape, out or dtype)):
        with T.Kernel(T.ceildiv(shape[0], tile[0]), T.ceildiv(shape[1], tile[1]), threads=threads) as (x, y):
            row, column = x * tile[0], y * tile[1]
            through(A[row : row + tile[0], column : column + tile[1]], B[row, column])

    return copy


def reduction(kind, shape, axis, *, dtype="float32", spaces=("fragment", "fragment"), threads=128, **options):
    rest = tuple(extent for i, extent in enumerate(shape) if i != axis % len(shape)) or (1,)

    @T.prim_func
    def reduce(A: T.Tensor(shape, dtype), Out: T.Tensor(rest, dtype)):
        with T.Kernel(1, threads=threads):
            source = allocate(spaces[0], shape, dtype)
            target = allocate(spaces[1], rest, dtype)
            T.copy(A, source)
            T.copy(Out, target)
            getattr(T, f"reduce_{kind}")(source, target, dim=axis, **options)
            T.copy(target, Out)

    return reduce
