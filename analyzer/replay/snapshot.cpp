#include "analyzer/replay/snapshot.h"

#include <algorithm>
#include <span>

#include "analyzer/replay/ledger.h"

namespace vramscope {
namespace {

using Placed = std::pair<u64, Block>;

void describe_segment(const Placed& segment, std::span<const Placed> tensors, Snapshot& snapshot) {
  const u64 end = segment.first + segment.second.bytes;
  u64 free = 0;
  u64 at = segment.first;
  const auto hole_until = [&](u64 next) {
    const u64 hole = next - std::min(next, at);
    free += hole;
    snapshot.largest_free_block = std::max(snapshot.largest_free_block, hole);
  };
  for (const auto& [address, block] : tensors) {
    hole_until(address);
    at = address + block.bytes;
  }
  hole_until(end);
  if (free == 0) return;

  snapshot.free_by_creator[segment.second.site] += free;
  if (tensors.empty()) {
    snapshot.releasable += free;
    snapshot.outgrown_by[segment.second.site] += free;
  } else {
    // The younger blocks may be gone in a moment. The oldest is what keeps the segment.
    const auto born = [](const Placed& tensor) { return tensor.second.born; };
    snapshot.pinned_by[std::ranges::min(tensors, {}, born).second.site] += free;
  }
}

class Photographer : public Ledger<Photographer> {
 public:
  Photographer(Sites& sites, const Clock& clock, Snapshots& wanted)
      : Ledger(sites, clock), next_(wanted.begin()), end_(wanted.end()) {}

  void on_added(const Request&, const Balance&) { take_if_due(); }
  void on_refused(const Request&) { take_if_due(); }
  bool done() const { return next_ == end_; }

 private:
  void take_if_due() {
    for (; !done() && next_->first.ordinal <= ordinal_; ++next_)
      take(next_->first.space, next_->second);
  }

  std::vector<Placed> in_space(const Blocks& blocks, SpaceId space) const {
    std::vector<Placed> placed;
    for (const auto& entry : blocks) {
      if (sites_[entry.second.site].space == space) placed.emplace_back(entry);
    }
    std::ranges::sort(placed, {}, &Placed::first);
    return placed;
  }

  void take(SpaceId space, Snapshot& snapshot) const {
    const std::vector<Placed> tensors = in_space(tensors_, space);
    for (const auto& [address, block] : tensors) {
      snapshot.blocks.push_back({block.site, block.bytes, block.born});
    }
    for (const Placed& taken : in_space(taken_, space)) {
      const auto& [address, block] = taken;
      if (!sites_[block.site].segment) {
        snapshot.blocks.push_back({block.site, block.bytes, block.born});
        continue;
      }
      const auto first = std::ranges::lower_bound(tensors, address, {}, &Placed::first);
      const auto last =
          std::ranges::lower_bound(first, tensors.end(), address + block.bytes, {}, &Placed::first);
      describe_segment(taken, {first, last}, snapshot);
    }
    snapshot.segments_known = balances_[space].unseen_pool == 0;
  }

  Snapshots::iterator next_, end_;
};

}  // namespace

void take_snapshots(const trace::Stream& stream, Sites& sites, const Cycles& cycles,
                    Snapshots& wanted) {
  if (wanted.empty()) return;
  Photographer photographer(sites, cycles.survey.clock, wanted);
  stream.visit(trace::ChunkType::kTimeline, photographer);
}

}  // namespace vramscope
