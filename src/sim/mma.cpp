#include "sim/mma.h"

#include <algorithm>
#include <cstring>

#include "sim/mma_operands.h"
#include "sim/register_checker.h"

namespace tilewright::sim {
namespace {

const ir::Mma& statement_of(const PendingMma& mma) { return *mma.operation->stmt->as<ir::Mma>(); }

DescribedMatrix shared_a(const PendingMma& mma) {
  const arch::Instruction& instruction = *mma.operation->plan->instruction;
  return {*statement_of(mma).a.shared, mma.a, instruction.m, instruction.k,
          mma.operation->source.array->element_bytes};
}

DescribedMatrix shared_b(const PendingMma& mma) {
  const arch::Instruction& instruction = *mma.operation->plan->instruction;
  return {*statement_of(mma).b.shared, mma.b, instruction.n, instruction.k,
          mma.operation->other.array->element_bytes};
}

using Scales = std::array<uint8_t, kMostLanes>;

/// Returns `dense`, or null if the instruction takes no scales.
const uint8_t* gather_scales(const Warp& warp, Register scales, const std::vector<int>& places,
                             Scales& dense) {
  for (int lane = 0; lane < std::ssize(places); ++lane) dense.at(places[lane]) = warp.read(scales, lane);
  return places.empty() ? nullptr : dense.data();
}

/// Does the arithmetic for the instruction's threads, which start with `first`'s.
void execute(const PendingMma& mma, const Warp& first) {
  Cluster& cluster = first.cluster();
  const MatrixPlan& plan = *mma.operation->plan;
  const ir::Mma& statement = statement_of(mma);
  const int64_t frame_bytes = cluster.code.frame_bytes;
  const size_t m = plan.instruction->m;
  const size_t n = plan.instruction->n;
  const size_t k = plan.instruction->k;
  const size_t d_bytes = m * n * mma.operation->target.array->element_bytes;
  constexpr size_t kWidestElement = 8;
  cluster.matrices.resize(std::max(cluster.matrices.size(), d_bytes + (m + n) * k * kWidestElement));
  std::byte* const d = cluster.matrices.data();
  std::byte* const a = d + d_bytes;
  std::byte* const b = a + m * k * kWidestElement;

  if (statement.a.shared) {
    gather(shared_a(mma), first.block->shared, a);
  } else {
    gather(plan.a, first.frames + mma.a, frame_bytes, a);
  }
  if (statement.b.shared) {
    gather(shared_b(mma), first.block->shared, b);
  } else {
    gather(plan.b, first.frames + mma.b, frame_bytes, b);
  }
  if (mma.accumulate) {
    gather(plan.d, first.frames + mma.d, frame_bytes, d);
  } else {
    std::memset(d, 0, d_bytes);
  }
  Scales a_scales;
  Scales b_scales;
  plan.unit.multiply_accumulate(plan.instruction->m, a, b, d,
                                gather_scales(first, mma.operation->b, plan.a_scales, a_scales),
                                gather_scales(first, mma.operation->c, plan.b_scales, b_scales));
  scatter(plan.d, d, first.frames + mma.d, frame_bytes);
}

int64_t operand_address(const Warp& warp, const Place& place, const FragmentMap& map, Use use) {
  require_uniform(warp, place.index, "the start of a matrix operand");
  const Extent extent = place.array->space == ir::Space::Shared ? Extent{16, 16} : Extent{map.bytes(), 4};
  return address_of(warp, 0, place, extent, use);
}

/// RDNA3 reads each element from several lanes, and what it computes if they differ is not documented.
void require_equal_copies(const Warp& warp, const Place& place, int64_t address, const FragmentMap& map) {
  const int64_t frame_bytes = warp.cluster().code.frame_bytes;
  const std::byte* const registers = warp.frames + address;
  for (int lane = map.distinct_threads; lane < std::ssize(map.threads); ++lane) {
    const int original = lane % map.distinct_threads;
    if (std::memcmp(registers + lane * frame_bytes, registers + original * frame_bytes, map.bytes()) == 0)
      continue;
    fault(warp, Mask{1} << lane,
          "gives {} other values of '{}' than lane {} does, but both hold the same elements",
          warp.operation->plan->instruction->name, place.array->buffer->name, original);
  }
}

bool overlap(int64_t a, int64_t a_bytes, int64_t b, int64_t b_bytes) {
  return a < b + b_bytes && b < a + a_bytes;
}

std::span<Warp> warpgroup_of(const Warp& warp) {
  return std::span(warp.block->warps).subspan(warp.index - warp.index % kWarpsInGroup, kWarpsInGroup);
}

/// Faults if the registers belong to an Mma in flight, unless `chained` goes on accumulating in them.
void require_idle(const Warp& warp, const Array& array, int64_t address, int64_t bytes, Use use,
                  bool chained = false) {
  for (int64_t number = warp.mmas.retired; number < warp.mmas.issued; ++number) {
    const PendingMma& mma = warp.block->warpgroups[warp.index / kWarpsInGroup].mma(number);
    const MatrixPlan& plan = *mma.operation->plan;
    if (chained && mma.d == address && plan.d.bytes() == bytes) continue;
    const bool reading = !statement_of(mma).a.shared && overlap(address, bytes, mma.a, plan.a.bytes());
    if (overlap(address, bytes, mma.d, plan.d.bytes()) || (reading && use == Use::Write)) {
      fault(warp, warp.active, "{} {} before waiting for the matrix instruction at {}, which uses it",
            use == Use::Read ? "reads" : "writes",
            describe(warp.cluster(), array, address, warp.thread(warp.first_active())),
            describe(mma.operation->where));
    }
  }
}

void require_fenced(const Warp& warp, const Array& array, int64_t address, int64_t bytes) {
  if (!warp.mmas.fenced)
    fault(warp, warp.active, "issues its first asynchronous Mma with no MmaFence before it");
  if (warp.mmas.unfenced.empty()) return;
  for (int64_t byte = address; byte < address + bytes; ++byte) {
    if (const Operation* const access = warp.mmas.unfenced[byte]) {
      fault(warp, warp.active, "gives {} to an asynchronous Mma with no MmaFence since the access at {}",
            describe(warp.cluster(), array, byte, warp.thread(0)), describe(access->where));
    }
  }
}

/// Checks the rows of a shared operand that this warp depends on.
void claim_rows(const Warp& warp, const Array& array, const DescribedMatrix& matrix, int first, int count,
                Ticket ticket) {
  const int swizzle = matrix.descriptor.swizzle_bytes;
  if (swizzled(matrix.start, swizzle) != matrix.start) {
    fault(warp, warp.active,
          "starts a matrix at {}, byte {} of shared memory, which is not in the first 128 bytes of a {}-byte "
          "swizzle pattern",
          describe(warp.cluster(), array, matrix.start), matrix.start, swizzle * 8);
  }
  const int64_t end = array.offset + (array.last + 1) * array.element_bytes;
  RaceDetector* const detector = warp.cluster().detector;
  matrix.for_chunks(first, count, [&](int64_t address, int /*row*/, int /*column*/) {
    if (address < array.offset || address + 16 > end) {
      fault(warp, warp.active, "gives a matrix instruction {}, outside its elements 0 to {}",
            describe(warp.cluster(), array, address), array.last);
    }
    if (detector != nullptr)
      detector->start_read(warp, warp.active, {warp.block, &array, address, 16}, ticket);
  });
}

void require_same(const Warp& warp, const PendingMma& mine, const PendingMma& theirs) {
  if (mine.operation != theirs.operation) {
    fault(warp, warp.active, "issues this Mma where the rest of its warpgroup issued the one at {}",
          describe(theirs.operation->where));
  }
  if (std::tie(mine.a, mine.b, mine.d, mine.accumulate) !=
      std::tie(theirs.a, theirs.b, theirs.d, theirs.accumulate)) {
    fault(warp, warp.active, "gives this Mma other operands than the rest of its warpgroup does");
  }
}

void issue(Warp& warp, PendingMma mma) {
  const Operation& operation = *warp.operation;
  const MatrixPlan& plan = *operation.plan;
  Warpgroup& group = require_warpgroup(warp, plan.instruction->name);
  RaceDetector* const detector = warp.cluster().detector;
  const bool is_first = warp.mmas.issued == group.forgotten + std::ssize(group.mmas);
  if (is_first) {
    if (detector != nullptr) mma.ticket = detector->start();
    group.mmas.push_back(mma);
  }
  const PendingMma& common = group.mma(warp.mmas.issued);
  require_same(warp, mma, common);

  require_idle(warp, *operation.target.array, mma.d, plan.d.bytes(), Use::Write, /*chained=*/true);
  require_fenced(warp, *operation.target.array, mma.d, plan.d.bytes());
  if (statement_of(mma).a.shared) {
    const int rows = plan.instruction->m / kWarpsInGroup;
    claim_rows(warp, *operation.source.array, shared_a(mma), warp.index % kWarpsInGroup * rows, rows,
               common.ticket);
  } else {
    require_idle(warp, *operation.source.array, mma.a, plan.a.bytes(), Use::Read);
    require_fenced(warp, *operation.source.array, mma.a, plan.a.bytes());
  }
  if (is_first || detector != nullptr) {
    claim_rows(warp, *operation.other.array, shared_b(mma), 0, plan.instruction->n, common.ticket);
  }
  ++warp.mmas.issued;
}

/// Finishes the warpgroup's Mmas before number `end`, and gives this warp its registers back.
void retire(Warp& warp, Warpgroup& group, int64_t end) {
  const std::span<Warp> warps = warpgroup_of(warp);
  RaceDetector* const detector = warp.cluster().detector;
  for (; group.finished < end; ++group.finished) {
    const PendingMma& mma = group.mma(group.finished);
    execute(mma, warps[0]);
    if (detector != nullptr) detector->finish(mma.ticket, group.signal);
  }
  if (detector != nullptr) detector->observe(warp, group.mma(end - 1).ticket);
  warp.mmas.retired = end;
  const auto needed = [&](const Warp& member) { return member.mmas.retired == group.forgotten; };
  for (; std::ranges::none_of(warps, needed); ++group.forgotten) group.mmas.pop_front();
}

void check_initialised(const Warp& warp, const PendingMma& mma, RegisterChecker& checker) {
  const Operation& operation = *mma.operation;
  const auto read = [&](const Place& place, int64_t address, const FragmentMap& map) {
    if (place.array->space == ir::Space::Local)
      checker.read(warp, warp.active, *place.array, address, map.bytes());
  };
  read(operation.source, mma.a, operation.plan->a);
  read(operation.other, mma.b, operation.plan->b);
  if (mma.accumulate) read(operation.target, mma.d, operation.plan->d);
  checker.write(warp, warp.active, mma.d, operation.plan->d.bytes());
}

}  // namespace

void mma(Warp& warp) {
  const Operation& operation = *warp.operation;
  const MatrixPlan& plan = *operation.plan;
  const bool asynchronous = plan.instruction->asynchronous;
  require_full_warp(warp, plan.instruction->name);
  const PendingMma mma{
      .operation = &operation,
      .a = operand_address(warp, operation.source, plan.a, Use::Read),
      .b = operand_address(warp, operation.other, plan.b, Use::Read),
      .d = operand_address(warp, operation.target, plan.d, Use::Write),
      .accumulate = !asynchronous || require_uniform(warp, operation.a, "whether to accumulate") != 0,
      .ticket = kNoTicket};
  if (RegisterChecker* const checker = warp.cluster().registers) check_initialised(warp, mma, *checker);
  if (asynchronous) return issue(warp, mma);

  const auto touch = [&](const Place& place, int64_t address, const FragmentMap& map, Use use) {
    if (place.array->watched) touch_registers(warp, *place.array, address, map.bytes(), use);
  };
  touch(operation.source, mma.a, plan.a, Use::Read);
  touch(operation.other, mma.b, plan.b, Use::Read);
  touch(operation.target, mma.d, plan.d, Use::Write);
  require_equal_copies(warp, operation.source, mma.a, plan.a);
  require_equal_copies(warp, operation.other, mma.b, plan.b);
  execute(mma, warp);
}

void fence_mmas(Warp& warp) {
  require_warpgroup(warp, "an MmaFence");
  warp.mmas.unfenced.clear();
  warp.mmas.fenced = true;
}

void commit_mmas(Warp& warp) {
  require_warpgroup(warp, "an MmaCommit");
  warp.mmas.commits.push_back(warp.mmas.issued);
}

bool wait_for_mmas(Warp& warp, int64_t spared) {
  Warpgroup& group = require_warpgroup(warp, "an MmaWait");
  std::deque<int64_t>& commits = warp.mmas.commits;
  const int64_t groups = std::ssize(commits) - spared;
  if (groups <= 0) return true;
  const int64_t end = commits[groups - 1];
  if (std::ranges::any_of(warpgroup_of(warp), [&](const Warp& member) { return member.mmas.issued < end; })) {
    return false;
  }
  commits.erase(commits.begin(), commits.begin() + groups);
  if (end > warp.mmas.retired) retire(warp, group, end);
  return true;
}

void touch_registers(Warp& warp, const Array& array, int64_t address, int64_t bytes, Use use) {
  require_idle(warp, array, address, bytes, use);
  warp.mmas.unfenced.resize(warp.cluster().code.frame_bytes);
  std::fill_n(warp.mmas.unfenced.begin() + address, bytes, warp.operation);
}

void check_warpgroups(const Block& block) {
  for (size_t i = 0; i < block.warpgroups.size() * kWarpsInGroup; ++i) {
    const Warp& warp = block.warps[i];
    const Warpgroup& group = block.warpgroups[i / kWarpsInGroup];
    if (warp.mmas.issued < group.forgotten + std::ssize(group.mmas)) {
      fail_at<KernelError>(group.mma(warp.mmas.issued).operation->where,
                           "{} exits without issuing this Mma, but its whole warpgroup must take part",
                           describe(warp, warp.lanes));
    }
    if (const int64_t first = warpgroup_of(warp)[0].register_count; warp.register_count != first) {
      fault(warp, warp.lanes,
            "exits with {} registers a thread, but its warpgroup's first warp has {}; they "
            "must hand registers over together",
            warp.register_count, first);
    }
  }
}

}  // namespace tilewright::sim
