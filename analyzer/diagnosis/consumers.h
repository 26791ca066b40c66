// Who holds the memory in a snapshot.
#pragma once

#include "analyzer/diagnosis/growth.h"

namespace vramscope {

inline constexpr std::string_view kParameters = "parameters";
inline constexpr std::string_view kGradients = "gradients";
inline constexpr std::string_view kOptimizerState = "optimizer state";
inline constexpr std::string_view kActivations = "activations";
inline constexpr std::string_view kLibraryBuffers = "library buffers";

struct Breakdown {
  std::vector<Consumer> by_category, by_site;  // Largest first, the failed request included.
  SiteId largest = 0;
};

Breakdown break_down(const Case& of, const std::vector<Growth>& growth, const Failure& failure,
                     const Snapshot& snapshot);

// A forward pass that ran with autograd on although no backward pass follows it.
struct UnusedGraph {
  SiteId site = 0;
  NodeId line = 0;
  u64 bytes = 0;  // More than the same pass needs under torch.no_grad().

  std::string evidence(const Case& of) const;
  std::string advice(const Case& of) const;
};

std::optional<UnusedGraph> find_unused_graph(const Case& of, const Snapshot& snapshot);

}  // namespace vramscope
