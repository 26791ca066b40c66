// Writes each text, module and stack frame to the trace once, and remembers its id.
#pragma once

#include <tsl/robin_map.h>

#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "trace/events.h"

namespace vramscope::interpose {

class Recorder;

// A frame as cheaply as it can be identified. `generation` changes when `code` may have been
// reused.
struct RawFrame {
  std::uintptr_t code;
  std::uint32_t position, generation;
  bool operator==(const RawFrame&) const = default;
};

struct PythonLocation {
  std::string file, function;
  std::uint32_t line;
  std::uint32_t operation = 0;
};

// Reads a live Python frame. Null stands for native frames, whose `code` is a return address.
using DescribePython = PythonLocation (*)(const RawFrame&);

class Definitions {
 public:
  explicit Definitions(Recorder& recorder) : recorder_(recorder) {}

  trace::TextId text(std::string_view value);
  trace::StackId python_frame(trace::StackId caller, const PythonLocation& location);

  // Appends to `ids` the id of each of `frames` that it lacks. Both run outermost first. False if a
  // definition was dropped.
  bool intern(std::span<const RawFrame> frames, DescribePython describe,
              std::vector<std::uint32_t>& ids);

 private:
  struct Key {
    RawFrame frame;
    std::uint32_t caller;
    bool operator==(const Key&) const = default;
  };
  struct Hash {
    std::size_t operator()(const Key& key) const;
  };
  using Table = tsl::robin_map<Key, std::uint32_t, Hash>;

  std::uint32_t define_text(std::string_view value);
  std::uint32_t define_python(std::uint32_t caller, const PythonLocation& location);
  std::uint32_t define_native(std::uint32_t caller, std::uintptr_t return_address);

  Recorder& recorder_;
  std::mutex mutex_;
  Table by_raw_frame_, by_location_;
  std::unordered_map<std::string, std::uint32_t> texts_, modules_;
  std::uint32_t text_count_ = 0, module_count_ = 0, frame_count_ = 0;
};

// A thread's previous stack, so that only the frames that have changed are looked up.
class StackCache {
 public:
  // `frames` run innermost first.
  trace::StackId intern(Definitions& definitions, std::span<const RawFrame> frames,
                        DescribePython describe);

 private:
  std::vector<RawFrame> frames_;
  std::vector<std::uint32_t> ids_;
};

}  // namespace vramscope::interpose
