// Infers epochs from what recurs less often than a step.
#pragma once

#include <string>
#include <vector>

#include "analyzer/replay/cycles.h"

namespace vramscope {

struct EpochRule {
  SiteId validation = Sites::kNone;  // An epoch ends in each step that this site appears in.
  u64 period = 0;                    // Or every so many steps.
  std::string source;
};

EpochRule infer_epochs(const Sites& sites, const Cycles& cycles);

// A forward pass that only runs between steps, and that no backward pass follows.
class ValidationSites {
 public:
  ValidationSites(const Sites& sites, const Cycles& cycles);
  bool contains(SiteId site) const;
  // Gradient accumulation and alternating models also make some sites recur every few steps.
  bool keeps_time_with_training(SiteId site) const;

 private:
  const Sites& sites_;
  const Cycles& cycles_;
  std::vector<NodeId> training_calls_;
  std::vector<u64> training_rhythms_;
};

}  // namespace vramscope
