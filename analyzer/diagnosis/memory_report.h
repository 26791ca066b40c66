#pragma once

#include "analyzer/diagnosis/growth.h"

namespace vramscope {

// The last step of each epoch, and where that came from. Empty if the run has no epochs.
struct Epochs {
  std::vector<u64> ends;
  std::string source;
};

Epochs settle_epochs(const Case& of, const std::vector<Growth>& growth);

// Peaks, and how the memory grew from each epoch to the next.
MemoryReport report_memory(const Case& of, SpaceId space, const Epochs& epochs,
                           const std::vector<Growth>& growth);

}  // namespace vramscope
