#pragma once

#include "analyzer/report.h"

namespace vramscope {

// From the processes' findings to the job's: merges ranks, ranks the findings, gives the verdict.
void conclude(Report& report);

}  // namespace vramscope
