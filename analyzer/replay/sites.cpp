#include "analyzer/replay/sites.h"

#include <algorithm>

namespace vramscope {

SpaceId Sites::space_id(Space space) {
  space.device = space.memory == Memory::kPinned ? 0 : space.device & 0xff;
  const auto found = std::ranges::find(spaces_, space);
  if (found != spaces_.end()) return static_cast<SpaceId>(found - spaces_.begin());
  spaces_.push_back(space);
  return static_cast<SpaceId>(spaces_.size() - 1);
}

SiteId Sites::look_up(const Key& key) {
  if (const auto known = by_key_.find(key); known != by_key_.end()) return known->second;
  // Recorded stacks that differ only in how they were defined are one site.
  const NodeId stack = tree_.join(key.base, key.python, key.native);
  const auto [entry, added] = by_stack_.try_emplace({.base = stack, .kind = key.kind}, size());
  if (added) {
    const Space space{key.kind >> 8, static_cast<Memory>(key.kind >> 1 & 3)};
    sites_.push_back({.stack = stack,
                      .space = space_id(space),
                      .tensor = (key.kind & 1) != 0,
                      .in_backward = key.base != 0 || tree_[stack].traits.backward});
  }
  by_key_.emplace(key, entry->second);
  return entry->second;
}

}  // namespace vramscope
