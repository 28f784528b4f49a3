"""Kernels that use TMA start before the stream's previous kernel ends, and must wait for it by themselves."""

import re

import pytest

import tilewright
import tilewright.language as T
from kernels import elementwise, gemm
from tilewright import ops

WAIT = "griddepcontrol.wait"


def reads_before_its_pipeline():
    @T.prim_func
    def kernel(
        Row: T.Tensor((1,), "int32"), A: T.Tensor((256, 256), "float16"), C: T.Tensor((64, 64), "float32")
    ):
        with T.Kernel(1, threads=128):
            row = Row[0]
            a = T.alloc_shared((64, 64), "float16")
            c = T.alloc_fragment((64, 64), "float32")
            T.copy(C, c)
            for k in T.Pipelined(4, num_stages=2):
                T.copy(A[row, k * 64], a)
                T.gemm(a, a, c)
            T.copy(c, C)

    return kernel


@pytest.mark.parametrize(
    "schedule", [{}, {"cluster": 2, "persistent": True}, {"warp_specialize": False}], ids=str
)
def test_every_thread_waits_before_it_names_a_tensor(schedule):
    for func in [gemm(256, 256, 256, accumulate=True), reads_before_its_pipeline()]:
        source = tilewright.compile(func, target="sm_90a", schedule=schedule).get_kernel_source()
        body = source[source.index("__global__") :].split(") {\n", 1)[1]
        if "tw_TensorMap" not in source:
            assert WAIT not in body
            continue
        # The producer and the consumers each wait for themselves. A prefetch is no access.
        for role in re.sub(r".*prefetch\.global.*", "", body).split("\n  } else {\n"):
            before, _ = role.split(WAIT)
            assert not re.search(r"\b(A|B|C|Row)\b|tw_tensor_", before)


def test_other_kernels_do_not_start_early():
    for func, target in [
        (gemm(256, 256, 256), "sm_80"),
        (elementwise(lambda x: x, 32, ["float32"], "float32"), "sm_90a"),
    ]:
        assert WAIT not in tilewright.compile(func, target=target).get_kernel_source()


@pytest.mark.gpu
@pytest.mark.parametrize("captured", [False, True])
@pytest.mark.parametrize("rows", [16, 1024])
def test_a_chain_of_products_keeps_its_order(h100, captured, rows):
    """Each product permutes the columns of the last one's result, into the buffer which that one read."""
    import torch

    torch.manual_seed(0)
    width, steps = 2048, 60
    order = torch.randperm(width, device="cuda")
    weight = torch.eye(width, device="cuda", dtype=torch.float16)[order]
    start = torch.randint(-500, 500, (rows, width), device="cuda").half()
    buffers = [torch.empty_like(start) for _ in range(2)]

    def chain():
        buffers[0].copy_(start)
        for step in range(steps):
            source, target = buffers[step % 2], buffers[1 - step % 2]
            if step % 7 == 3:
                torch.matmul(source, weight.T, out=target)
            else:
                ops.matmul(source, weight.T, target)
            if step % 5 == 4:
                target.add_(1)

    expected = start
    for step in range(steps):
        expected = expected[:, order] + (step % 5 == 4)
    chain()
    graph = torch.cuda.CUDAGraph()
    if captured:
        with torch.cuda.graph(graph):
            chain()
    for _ in range(5):
        # The launches queue up behind this, and then run with no gaps.
        torch.cuda._sleep(20_000_000)
        (graph.replay if captured else chain)()
        assert torch.equal(buffers[steps % 2], expected)


@pytest.mark.gpu
@pytest.mark.parametrize(("cluster", "width"), [(2, 1), (4, 2), (8, 2), (8, 4)])
def test_blocks_with_no_epilogue_outlive_their_clusters_releases(h100, cluster, width):
    """An arrival on a block that has exited fails the launch, but only now and then."""
    import torch

    @T.prim_func
    def main(
        A: T.Tensor((1024, 832), "float16"),
        B: T.Tensor((256, 832), "float16"),
        C: T.Tensor((1024, 256), "float32"),
        stores: T.int32,
    ):
        with T.Kernel(8, 16, threads=128) as (bx, by):
            a = T.alloc_shared((64, 64), "float16")
            b = T.alloc_shared((32, 64), "float16")
            c = T.alloc_fragment((64, 32), "float32")
            T.clear(c)
            for k in T.Pipelined(13, num_stages=12):
                T.copy(A[by * 64, k * 64], a)
                T.copy(B[bx * 32, k * 64], b)
                T.gemm(a, b, c, transpose_B=True)
            if stores != 0:
                T.copy(c, C[by * 64, bx * 32])

    kernel = tilewright.compile(main, target="sm_90a", schedule={"cluster": cluster, "cluster_width": width})
    assert "multicast" in kernel.get_kernel_source()
    torch.manual_seed(0)
    a, b = (torch.randint(-3, 4, (rows, 832), device="cuda").half() for rows in (1024, 256))
    out = torch.full((1024, 256), torch.nan, device="cuda")
    kernel(a, b, out, 0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(200):
            kernel(a, b, out, 0)
    for _ in range(500):
        graph.replay()
    kernel(a, b, out, 1)
    assert torch.equal(out.double(), a.double() @ b.double().T)
