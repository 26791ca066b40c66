// The post-mortem: why a request could not be met.
#pragma once

#include "analyzer/diagnosis/growth.h"

namespace vramscope {

// The error that no further step completed after, if there is one.
const Failure* fatal_failure(const Facts& facts, const Survey& survey, const History& history,
                             const Ending& ending);

void request_failure_snapshots(Case& of);

// Describes each error. The cause of a fatal one is marked among `findings`, or added to them.
std::vector<OutOfMemory> explain_failures(const Case& of, const std::vector<Growth>& growth,
                                          std::vector<Finding>& findings);

}  // namespace vramscope
