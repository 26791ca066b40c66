// Whether a series keeps rising until the end of the run.
#pragma once

#include <optional>

#include "analyzer/replay/series.h"

namespace vramscope {

inline double real(u64 value) { return static_cast<double>(value); }

struct TrendRules {
  u64 Sample::* clock;  // Steps, or samples for a site that runs in bursts.
  u64 end;              // On that clock.
  u64 fewest_rises;     // If they come at even intervals. Uneven ones need more.
};

struct Trend {
  Sample first, last;  // Rises of the floor: the level that the series never falls below again.
  u64 base_bytes = 0;  // What the site held apart from this.
  u64 rises = 0;
  bool even = false;  // The rises come at even intervals.
};

std::optional<Trend> steady_rise(const Series& series, const TrendRules& rules);

}  // namespace vramscope
