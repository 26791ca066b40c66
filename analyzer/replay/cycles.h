// Finds a program's loops from how its sites recur. docs/steps.md explains the rules.
#pragma once

#include <vector>

#include "analyzer/replay/survey.h"

namespace vramscope {

struct Cycles {
  Survey survey;  // Under the clock that was chosen.
  // Each visit to one of these starts a batch of a loop between steps, such as validation.
  std::vector<SiteId> batch_anchors;

  // Appears in most steps.
  bool is_usual(SiteId site) const {
    return survey.steps >= 3 && survey.sites[site].active.steps > survey.steps / 2;
  }
};

Cycles find_cycles(const trace::Stream& stream, Sites& sites);

}  // namespace vramscope
