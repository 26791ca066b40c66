#include "analyzer/diagnosis/case.h"

#include "analyzer/units.h"

namespace vramscope {

std::string Case::where(NodeId frame) const {
  return location_text(tree().frame(frame).value_or(Frame()));
}

std::string Case::place_name(SpaceId space) const {
  return place_text(sites.spaces()[space].ordinal(), sites.spaces()[space].memory);
}

std::vector<StepMark> Case::usual_steps(SpaceId space) const {
  std::vector<StepMark> steps = history.spaces[space].steps;
  if (!std::ranges::all_of(steps, &StepMark::validated)) {
    std::erase_if(steps, [](const StepMark& mark) { return mark.validated; });
  }
  return steps;
}

Finding Case::new_finding(Kind kind, SpaceId space) const {
  Finding finding{.kind = kind,
                  .pid = facts.process.pid,
                  .device = sites.spaces()[space].ordinal(),
                  .memory = sites.spaces()[space].memory};
  if (facts.process.rank_plus_one != 0) finding.ranks = {facts.process.rank_plus_one - 1};
  return finding;
}

void Case::point_at(Finding& finding, SiteId site, NodeId line) const {
  if (line == 0) line = line_of(site);
  const NodeId outside = sites.node(site).outside;
  finding.site = tree().frame(line);
  finding.library_frame = outside != line ? tree().frame(outside) : std::nullopt;
  finding.stack = tree().frames(sites[site].stack);
}

LineTotals::LineTotals(const Case& of, const std::map<SiteId, u64>& bytes_by_site) : case_(of) {
  for (const auto& [site, bytes] : bytes_by_site) add(site, bytes);
}

void LineTotals::add(SiteId site, u64 bytes) {
  Line& line = lines_[case_.line_id(case_.line_of(site))];
  line.bytes += bytes;
  if (bytes >= line.largest) {
    line.site = site;
    line.largest = bytes;
  }
}

std::vector<LineTotals::Line> LineTotals::largest_first() const {
  std::vector<Line> lines;
  lines.reserve(lines_.size());
  for (const auto& [place, line] : lines_) lines.push_back(line);
  std::ranges::stable_sort(lines, std::greater(), &Line::bytes);
  return lines;
}

}  // namespace vramscope
