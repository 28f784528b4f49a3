"""Schedules written by hand: warp groups, mbarriers, and copies and products that the program waits for."""

from typing import Any

from tilewright import _native
from tilewright._native import GemmWarpPolicy, SyncKind, to_expr
from tilewright._staging import stage
from tilewright._staging.location import fail
from tilewright._staging.values import Buffer, copy_operands, to_operand
from tilewright.language._arguments import flag, integer
from tilewright.language._tiles import copy

_GROUP_THREADS = 128


class ws:
    """`with T.ws(*groups)`: only these adjacent groups of 128 threads run the body, tile operations too."""

    def __init__(self, *warp_group_idx: Any) -> None:
        self._stage = stage.in_kernel("T.ws")
        self._groups = sorted({integer(group, "a warp group") for group in warp_group_idx})
        if not self._groups or self._groups[-1] - self._groups[0] >= len(self._groups):
            fail(f"T.ws takes one or more adjacent warp groups, but is given {self._groups}")

    def __enter__(self) -> None:
        first = integer(self._groups[0] * _GROUP_THREADS, "a warp group's first thread")
        _native.begin_team(self._stage.emitter(), first, len(self._groups) * _GROUP_THREADS)
        self._stage.open_block("warp group")

    def __exit__(self, error_type: object, error: object, traceback: object) -> None:
        if error is None:
            self._stage.end_block()


def _sync(name: str, kind: SyncKind, count: Any = 0, barrier: Any = None, value: Any = None) -> None:
    _native.add_sync(
        stage.in_kernel(f"T.{name}").emitter(),
        kind,
        integer(count, f"T.{name}'s count"),
        None if barrier is None else to_operand(barrier, "the barrier"),
        None if value is None else to_expr(value),
    )


def alloc_barrier(arrive_count: Any) -> Buffer:
    """An mbarrier that completes a phase after this many arrivals, or one for each count in a list."""
    counts = arrive_count if isinstance(arrive_count, list | tuple) else [arrive_count]
    builder = stage.in_kernel("T.alloc_barrier").emitter()
    return Buffer(
        _native.allocate_barriers(builder, [integer(count, "arrive_count") for count in counts]), named=False
    )


def mbarrier_arrive(mbarrier: Any) -> None:
    """Each thread that runs this arrives once."""
    _sync("mbarrier_arrive", SyncKind.BarrierArrive, barrier=mbarrier)


def mbarrier_wait_parity(mbarrier: Any, parity: Any) -> None:
    """Waits until the phase of this parity has completed. On a new barrier, parity 1 passes."""
    _sync("mbarrier_wait_parity", SyncKind.BarrierWait, barrier=mbarrier, value=parity & 1)


def mbarrier_expect_tx(mbarrier: Any, tx: int) -> None:
    """Makes the phase also wait for `tx` more bytes."""
    _sync("mbarrier_expect_tx", SyncKind.BarrierAddBytes, tx, mbarrier)


def mbarrier_arrive_expect_tx(mbarrier: Any, tx: int) -> None:
    _sync("mbarrier_arrive_expect_tx", SyncKind.BarrierExpect, tx, mbarrier)


def tma_copy(
    src: Any, dst: Any, *, barrier: Any = None, eviction_policy: str | None = None, annotations: Any = None
) -> None:
    """Starts a load whose bytes `barrier` waits for. A store takes no barrier, and is an ordinary copy."""
    builder = stage.in_kernel("T.tma_copy").emitter()
    source, target = copy_operands(src, dst)
    if target.space == _native.Space.Global:
        return copy(src, dst)
    if barrier is None:
        fail("a load by T.tma_copy needs barrier=, from T.alloc_barrier")
    _native.start_copy(builder, source, target, to_operand(barrier, "the barrier"))


def tma_store_wait(count: int = 0, read: bool = True) -> None:
    """Does nothing: the compiler orders a store by T.tma_copy as it does any copy."""


def async_copy(src: Any, dst: Any, *, coalesced_width: Any = None, annotations: Any = None) -> None:
    """Starts a load as one group, which T.ptx_wait_group waits for."""
    source, target = copy_operands(src, dst)
    _native.start_copy(stage.in_kernel("T.async_copy").emitter(), source, target, None)


def ptx_cp_async(dst_access_ptr: Any, src_access_ptr: Any, num_elems: int, predicate: Any = None) -> None:
    """Each thread starts to load 4, 8 or 16 aligned bytes, or zeros where `predicate` is false."""
    source, target = (
        to_operand(getattr(pointer, "element", pointer), "an address")
        for pointer in (src_access_ptr, dst_access_ptr)
    )
    _native.start_move(
        stage.in_kernel("T.ptx_cp_async").emitter(),
        source,
        target,
        integer(num_elems, "num_elems"),
        to_expr(True if predicate is None else predicate),
    )


def ptx_commit_group() -> None:
    """Closes the thread's group of loads."""
    _sync("ptx_commit_group", SyncKind.CopyCommit)


def ptx_wait_group(num: int) -> None:
    """Waits until at most `num` of the thread's groups are unfinished."""
    _sync("ptx_wait_group", SyncKind.CopyWait, num)


def cp_async_barrier_noinc(barrier: Any) -> None:
    """Each thread arrives once its loads have landed."""
    _sync("cp_async_barrier_noinc", SyncKind.CopyArrive, barrier=barrier)


def wgmma_gemm(
    A: Any,
    B: Any,
    C: Any,
    transpose_A: bool = False,
    transpose_B: bool = False,
    policy: GemmWarpPolicy = GemmWarpPolicy.Square,
    clear_accum: Any = False,
    annotations: Any = None,
) -> None:
    """Starts T.gemm as one group of wgmma instructions, which T.wait_wgmma waits for."""
    _native.start_gemm(
        stage.in_kernel("T.wgmma_gemm").emitter(),
        to_operand(A, "T.wgmma_gemm's A"),
        to_operand(B, "T.wgmma_gemm's B"),
        to_operand(C, "T.wgmma_gemm's C"),
        flag(transpose_A, "transpose_A"),
        flag(transpose_B, "transpose_B"),
        policy,
        to_expr(clear_accum),
    )


def wait_wgmma(id: int) -> None:
    """Waits until at most `id` groups are unfinished."""
    _sync("wait_wgmma", SyncKind.MmaWait, id)


def fence_proxy_async() -> None:
    """Makes the thread's stores to shared memory visible to wgmma and TMA."""
    _sync("fence_proxy_async", SyncKind.AsyncFence)


def set_max_nreg(reg_count: int, is_inc: Any) -> None:
    """The warp group gives up registers, or waits to take more, until each thread has `reg_count`."""
    kind = SyncKind.AcquireRegisters if flag(is_inc, "is_inc") else SyncKind.ReleaseRegisters
    _sync("set_max_nreg", kind, reg_count)


def inc_max_nreg(reg_count: int) -> None:
    set_max_nreg(reg_count, True)


def dec_max_nreg(reg_count: int) -> None:
    set_max_nreg(reg_count, False)
