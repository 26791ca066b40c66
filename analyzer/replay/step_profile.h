// How the last finished step went, to tell how a step that failed would have gone on.
#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "analyzer/replay/sites.h"

namespace vramscope {

class StepProfile {
 public:
  void add(SiteId site, u64 bytes, u64 in_use) {
    if (current_.size() < kMaxPoints) current_.push_back({site, bytes, in_use});
  }

  void next_step() {
    previous_.swap(current_);
    current_.clear();
    if (previous_.empty()) return;
    const u64 peak = std::ranges::max(previous_, {}, &Point::in_use).in_use;
    // The step just before a failure may already hold the forward pass of the batch that caused it.
    usual_peak_ = std::min(peak, std::exchange(last_peak_, peak).value_or(peak));
  }

  std::optional<u64> usual_peak() const { return usual_peak_; }

  // The peak that the current step was heading for, if the previous one passed the same point.
  std::optional<u64> project(SiteId site, u64 bytes, u64 in_use) const {
    auto earlier_visits = std::ranges::count(current_, site, &Point::site);
    const auto same_point = std::ranges::find_if(
        previous_, [&](const Point& point) { return point.site == site && earlier_visits-- == 0; });
    if (same_point == previous_.end()) return std::nullopt;

    const u64 low = std::ranges::min(previous_, {}, &Point::before).before();
    const u64 later_peak =
        std::ranges::max_element(same_point, previous_.end(), {}, &Point::in_use)->in_use;
    const auto ratio = [](u64 now, u64 then) {
      return static_cast<double>(now) / static_cast<double>(std::max<u64>(then, 1));
    };
    const u64 reached = in_use + bytes;
    // A step that is larger so far stays larger by as much.
    const double scale =
        std::max(1.0, std::min(ratio(bytes, same_point->bytes) * kMostScaleUnseen,
                               ratio(reached - std::min(reached, low), same_point->in_use - low)));
    const double rest = scale * static_cast<double>(later_peak - same_point->in_use);
    return reached + static_cast<u64>(std::min(rest, 0x1p62));
  }

 private:
  struct Point {
    SiteId site;
    u64 bytes, in_use;
    u64 before() const { return in_use - bytes; }
  };

  static constexpr std::size_t kMaxPoints = 1 << 20;
  static constexpr double kMostScaleUnseen = 16;

  std::vector<Point> previous_, current_;
  std::optional<u64> usual_peak_, last_peak_;
};

}  // namespace vramscope
