// Prints each driver allocation of a trace as a line of JSON, with its stacks as they were
// recorded.
#include <iostream>
#include <nlohmann/json.hpp>

#include "analyzer/input/facts.h"
#include "analyzer/input/run.h"

namespace vramscope {
namespace {

struct Printer {
  const Facts& facts;

  nlohmann::json frames(trace::StackId id) const {
    auto list = nlohmann::json::array();
    for (; id != 0; id = facts.frames.at(id).caller) {
      const DefinedFrame& frame = facts.frames.at(id);
      list.push_back(frame.python
                         ? nlohmann::json::array(
                               {facts.text(frame.file), frame.line, facts.text(frame.function)})
                         : nlohmann::json::array({facts.module_path(frame.module), frame.address}));
    }
    return list;
  }

  void on(const trace::Alloc& event, trace::Moment) const {
    std::cout << nlohmann::json{{"bytes", event.bytes},
                                {"python", frames(event.python)},
                                {"native", frames(event.native)}}
              << "\n";
  }
};

}  // namespace
}  // namespace vramscope

int main(int, char** argv) try {
  for (const auto& path : vramscope::find_run(argv[1], "").streams) {
    const vramscope::trace::Stream stream(path);
    const vramscope::Facts facts(stream);
    const vramscope::Printer printer{facts};
    stream.visit(vramscope::trace::ChunkType::kTimeline, printer);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
