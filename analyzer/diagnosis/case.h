// All that is known of one process, as the parts of the diagnosis share it.
#pragma once

#include <algorithm>
#include <map>

#include "analyzer/replay/replay.h"
#include "analyzer/replay/snapshot.h"
#include "analyzer/report.h"

namespace vramscope {

struct Case {
  const Facts& facts;
  const Options& options;
  const Sites& sites;
  const Cycles& cycles;
  const History& history;
  const ValidationSites validation{sites, cycles};
  const Failure* fatal = nullptr;  // The out-of-memory error that ended the job.
  bool simulated = false;
  Snapshots snapshots;

  const StackTree& tree() const { return sites.tree(); }
  NodeId line_of(SiteId site) const { return tree().site_of(sites[site].stack); }
  // The user's line that called the model which this site is inside.
  NodeId model_line_of(SiteId site) const { return tree().site_of(sites.node(site).model_call); }
  std::uint32_t line_id(NodeId frame) const { return tree().line_id(frame); }

  std::string where(NodeId frame) const;
  std::string place_name(SpaceId space) const;

  // Finished steps, leaving out those in which validation ran.
  std::vector<StepMark> usual_steps(SpaceId space) const;

  Finding new_finding(Kind kind, SpaceId space) const;
  void point_at(Finding& finding, SiteId site, NodeId line = 0) const;
};

// Adds up bytes by line of source. Each line is represented by its largest site.
class LineTotals {
 public:
  struct Line {
    SiteId site = 0;
    u64 bytes = 0, largest = 0;
  };

  explicit LineTotals(const Case& of) : case_(of) {}
  LineTotals(const Case& of, const std::map<SiteId, u64>& bytes_by_site);

  void add(SiteId site, u64 bytes);
  std::vector<Line> largest_first() const;

 private:
  const Case& case_;
  std::map<std::uint32_t, Line> lines_;
};

}  // namespace vramscope
