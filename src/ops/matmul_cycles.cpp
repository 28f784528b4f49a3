#include "ops/matmul_cycles.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "passes/clusters.h"
#include "passes/order_blocks.h"
#include "passes/teams.h"
#include "support/integers.h"

namespace tilewright::ops {
namespace {

constexpr int kLineBytes = InPlaceProduct::kLineBytes;
constexpr int kSectorBytes = 32;
constexpr int kGroupRows = InPlaceProduct::kGroupRows;

// All are fitted together, as docs/performance.md describes, so none is a measurement by itself.
// Cycles in a step, which is one line of K. The card slows its clock for whatever draws power, so even
// loads that the arithmetic hides add to it.
constexpr double kPerSum = 0.0254;
constexpr double kPerSharedLine = 0.959;
constexpr double kPerHiddenSharedLine = 0.147;
constexpr double kPerHiddenRequestedLine = 0.0867;
constexpr double kPerHiddenMemoryLine = 0.015;
constexpr double kPerStraddledLine = 1.39;
constexpr double kPerCachedLine = 2.77;
constexpr double kPerMemoryLine = 0.0589;
constexpr double kMemoryLatency = 1020;
// The producer's cycles in a stage:
constexpr double kPerStage = 126;
constexpr double kPerBox = 75.7;
// Cycles in a tile or a launch:
constexpr double kPerLaunch = 2430;
/// On half of the multiprocessors, the next kernel sets up beside this one.
constexpr double kSavedOnHalfTheCard = 380;
constexpr double kPerClusterBlock = 58;
constexpr double kPerStoredByte = 0.0269;
constexpr double kPerTurnedByte = 0.0197;
constexpr double kToSplit = 723;
constexpr double kPerSplitByte = 0.041;
constexpr double kToStream = 1110;
constexpr double kPerStreamedByte = 0.0807;
// Surcharges:
constexpr double kForLoneGroup = 0.0603;
constexpr double kForPingPong = 0.267;
constexpr double kForDeepStages = 0.231;
constexpr double kForShortRuns = 0.0374;
/// In a batch every tile starts on lines that no block has loaded, and a cluster waits for its slowest.
constexpr double kForWaitingTogether = 0.0591;
constexpr double kForCrowding = 0.23;
constexpr double kForStraddledSector = 1.07;
constexpr double kForExtraBox = 0.228;
constexpr double kForExposedStores = 0.276;
/// The share of a step's arithmetic time that goes as the other multiprocessors fall idle.
constexpr double kIdleRelief = 0.288;
/// How far multiplying padding counts as idle.
constexpr double kPaddingRelief = 0.462;
/// The share of the cache's time that is counted as memory's, if an operand has one reader or two.
constexpr double kReliefForOneReader = 0.555;
constexpr double kReliefForTwoReaders = 0.289;
/// The cache serves n blocks that want one line for the price of n to the power of one less this.
constexpr double kLeftMerging = 0.143;
constexpr double kRightMerging = 0.174;
/// Powers of the share of the multiprocessors that run: few have the cache to themselves, and cannot keep
/// memory busy.
constexpr double kCacheContention = 0.426;
constexpr double kMemoryStarving = 0.219;
constexpr double kSharpness = 10.2;
/// Blocks that are at different places in K miss the cache this often, if the operands dwarf it.
constexpr double kMostMissed = 0.578;
constexpr double kCacheBytes = 4.06e7;
/// Waves after the first load their lines out of step with one another, and some more than once.
constexpr double kForLaterWaves = 1.38;

/// Beside the sums and the last tile's results, which take half as many.
constexpr int kWorkingRegisters = 24;
constexpr double kLeastPingPongWaves = 4;

/// How the tiles cover one operand. `sharers` blocks load each of its tiles between them.
struct Cover {
  Cover(const InPlaceProduct::Operand& operand, int block, int sharers)
      : sharers(sharers),
        extent(static_cast<double>(operand.extent)),
        tiles(std::max(std::ceil(extent / block), 1.0)),
        filled(extent / tiles / block),
        received(std::min<double>(extent, block)),
        mean_share(extent / tiles / sharers),
        requested(std::min(extent, 1.0 * block / sharers)),
        straddled(operand.row_bytes % kLineBytes == 0 ? 0 : requested) {
    if (operand.row_bytes % kSectorBytes != 0) straddled *= 1 + kForStraddledSector;
  }

  /// Requests that carry a multicast or a cache policy are not merged with other blocks'.
  double cached_lines(double readers, double readers_at_once, double merging) const {
    return mean_share *
           (sharers > 1 || readers <= passes::kMostStreamReaders ? 1 : std::pow(readers_at_once, -merging));
  }

  int boxes(int lines_in_stage) const { return std::max(lines_in_stage / sharers, 1); }

  int sharers;
  double extent;
  double tiles;
  double filled;
  // Lines in a block's step.
  double received;
  double mean_share;
  double requested;
  double straddled;
};

class Model {
 public:
  Model(const InPlaceProduct& product, const MatmulConfig& config, double promotion,
        const arch::Target& target)
      : product_(product),
        config_(config),
        target_(target),
        promotion_(promotion),
        width_(std::max(config.cluster_width, 1)),
        height_(config.cluster / width_),
        lines_in_stage_(config.block_k * product.element_bytes / kLineBytes),
        left_(product.left, config.block_m, width_),
        right_(product.right, config.block_n, height_),
        clusters_down_(std::ceil(left_.tiles / height_)),
        clusters_across_(std::ceil(right_.tiles / width_)),
        blocks_(clusters_down_ * clusters_across_ * cluster_blocks() * static_cast<double>(product.batch)),
        wave_(target.resident_clusters.at(cluster_blocks() - 1) * cluster_blocks()),
        waves_(std::ceil(blocks_ / wave_)) {}

  double cycles() const {
    if (config_.ping_pong && waves_ < kLeastPingPongWaves) return std::numeric_limits<double>::infinity();
    if (config_.stream_k) return start() + streamed();
    const double earlier = waves_ > 1 ? (waves_ - 1) * (loop(wave_) + between_tiles()) : 0;
    return start() + earlier + loop(blocks_ - (waves_ - 1) * wave_) + finish();
  }

 private:
  double start() const {
    return kPerLaunch + (config_.cluster > 1 ? kPerClusterBlock * cluster_blocks() : 0) -
           (2 * blocks_ <= wave_ ? kSavedOnHalfTheCard : 0);
  }

  double streamed() const {
    const double tiles = blocks_ / wave_;
    const double whole = std::max(waves_ - 2, 0.0);
    const double missed =
        kMostMissed *
        std::max(1 - kCacheBytes / (all_rows() * static_cast<double>(product_.depth_bytes)), 0.0);
    const double apart = loop(wave_, wave_ * (left_.mean_share + right_.mean_share) * missed);
    return whole * loop(wave_) + (tiles - whole) * apart + tiles * between_tiles() + kToStream +
           kPerStreamedByte * sum_bytes() * std::max(1 / tiles, 1.0) + store();
  }

  double all_rows() const { return (left_.extent + right_.extent) * static_cast<double>(product_.batch); }
  int cluster_blocks() const { return config_.cluster * config_.split_k; }
  int sums() const { return config_.block_m * config_.block_n; }
  double sum_bytes() const { return 4.0 * sums(); }
  double fewest_readers() const { return std::min(clusters_down_, clusters_across_); }

  /// `load` is the share of the multiprocessors that run.
  double arithmetic(double load, double from_memory) const {
    const int shared_lines = config_.block_m / kGroupRows * (kGroupRows + config_.block_n);
    const double lone = config_.threads == InPlaceProduct::kGroupThreads ? kForLoneGroup : 0;
    const double surcharge =
        (config_.ping_pong ? kForPingPong : lone) + kForDeepStages * (lines_in_stage_ - 1);
    const double busy =
        std::max(sums() * kPerSum, shared_lines * kPerSharedLine) + shared_lines * kPerHiddenSharedLine;
    const double useful = load * (1 - kPaddingRelief * (1 - left_.filled * right_.filled));
    const double hidden =
        (left_.requested + right_.requested) * kPerHiddenRequestedLine + from_memory * kPerHiddenMemoryLine;
    return ((busy * (1 + surcharge) + promotion_) * (1 - kIdleRelief * (1 - useful)) + hidden) *
           (config_.cluster > 1 && product_.batch > 1 ? 1 + kForWaitingTogether : 1);
  }

  double cached_lines() const {
    const int64_t panel = passes::ideal_panel(config_.block_n, config_.block_m, target_);
    const double down = std::min(clusters_down_, static_cast<double>(ceil_div(panel, height_)));
    const double across = std::clamp(wave_ / cluster_blocks() / down, 1.0, clusters_across_);
    const double relief = fewest_readers() > passes::kMostStreamReaders
                              ? 0
                              : (fewest_readers() > 1 ? kReliefForTwoReaders : kReliefForOneReader);
    return (left_.cached_lines(clusters_across_, across, kLeftMerging) +
            right_.cached_lines(clusters_down_, down, kRightMerging)) *
           (1 - relief) * (cluster_blocks() > 1 ? 1 + kForCrowding : 1);
  }

  double memory_lines(double running) const {
    const double all = all_rows() * config_.split_k;
    const double touched = std::min(2 * std::sqrt(running * sums()), all);
    return std::max(all * running / blocks_, waves_ > 1 ? kForLaterWaves * touched : 0);
  }

  double loading(double load, double from_memory) const {
    double squares = 0;
    for (const double limit : {cached_lines() * kPerCachedLine * std::pow(load, kCacheContention),
                               (left_.straddled + right_.straddled) * kPerStraddledLine,
                               from_memory * kPerMemoryLine * std::pow(load, -kMemoryStarving) *
                                   (1 + kForShortRuns / lines_in_stage_),
                               fewest_readers() > passes::kMostStreamReaders
                                   ? 0
                                   : kMemoryLatency / ((config_.stages - 1) * lines_in_stage_)}) {
      squares += limit * limit;
    }
    return std::sqrt(squares);
  }

  double issuing() const {
    return (kPerStage + kPerBox * (left_.boxes(lines_in_stage_) + right_.boxes(lines_in_stage_))) /
           lines_in_stage_;
  }

  /// One tile's, or one share's, while `running` blocks do the same.
  double loop(double running, double missed_lines = 0) const {
    const double load = running / target_.multiprocessors;
    const double from_memory = std::max(memory_lines(running), missed_lines);
    // The longest of these hides the others almost wholly, unless they take nearly as long.
    double powers = 0;
    for (const double part : {arithmetic(load, from_memory), loading(load, from_memory), issuing()})
      powers += std::pow(part, kSharpness);
    const int64_t stages = ceil_div(product_.depth_bytes, int64_t{kLineBytes} * lines_in_stage_);
    const auto steps = static_cast<double>(ceil_div(stages, config_.split_k) * lines_in_stage_);
    return steps * std::pow(powers, 1 / kSharpness);
  }

  /// Results leave in boxes whose width is a power of two that divides the tile's.
  double store() const {
    const double bytes = sums() * product_.result_bytes;
    if (config_.turned) return bytes * (kPerStoredByte + kPerTurnedByte * right_.received / config_.block_n);
    const int widest = kLineBytes / std::max(product_.result_bytes, 2);
    const int extra_boxes = widest / std::gcd(config_.block_n, widest) - 1;
    return bytes * kPerStoredByte * (1 + kForExtraBox * extra_boxes);
  }

  double finish() const {
    const double shares = config_.split_k;
    return store() / shares +
           (shares > 1 ? kToSplit + kPerSplitByte * 2 * sum_bytes() * (1 - 1 / shares) : 0);
  }

  double between_tiles() const {
    if (config_.ping_pong) return 0;
    // These blocks are not persistent.
    if (config_.split_k > 1 || config_.outsize) return start() + finish();
    const bool defers = sums() / config_.threads * 3 / 2 + kWorkingRegisters <=
                        passes::consumer_registers(config_.threads, target_);
    return store() * (defers ? 1 : 1 + kForExposedStores);
  }

  const InPlaceProduct& product_;
  const MatmulConfig& config_;
  const arch::Target& target_;
  double promotion_;
  int width_;
  int height_;
  int lines_in_stage_;
  Cover left_;
  Cover right_;
  double clusters_down_;
  double clusters_across_;
  double blocks_;
  double wave_;
  double waves_;
};

}  // namespace

double modelled_cycles(const InPlaceProduct& product, const MatmulConfig& config, double promotion,
                       const arch::Target& target) {
  return Model(product, config, promotion, target).cycles();
}

}  // namespace tilewright::ops
