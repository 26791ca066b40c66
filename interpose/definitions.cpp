#include "interpose/definitions.h"

#include <algorithm>

#include "interpose/loader.h"
#include "interpose/recorder.h"

namespace vramscope::interpose {
namespace {

// A program that generates code for ever must not grow the tracer. A full table starts again, and
// the analyzer merges what is then defined twice.
constexpr std::size_t kMaxFrames = 250'000;
constexpr std::size_t kMaxTexts = 50'000;

// Returns the key's id, calling `define` for a new key. An id of 0 is a dropped definition.
template <class Map, class Define>
std::uint32_t remember(Map& map, std::size_t limit, const typename Map::key_type& key,
                       Define define) {
  if (const auto known = map.find(key); known != map.end()) return known->second;
  const std::uint32_t id = define();
  if (map.size() >= limit) map.clear();
  if (id != 0) map.emplace(key, id);
  return id;
}

}  // namespace

std::size_t Definitions::Hash::operator()(const Key& key) const {
  const u64 rest = u64{key.caller} << 32 ^ key.frame.position ^ u64 { key.frame.generation } << 16;
  const u64 mixed = (key.frame.code * 0x9e37'79b9'7f4a'7c15 ^ rest) * 0xbf58'476d'1ce4'e5b9;
  return mixed ^ mixed >> 32;
}

trace::TextId Definitions::text(std::string_view value) {
  const std::lock_guard lock(mutex_);
  return define_text(value);
}

trace::StackId Definitions::python_frame(trace::StackId caller, const PythonLocation& location) {
  const std::lock_guard lock(mutex_);
  return define_python(static_cast<std::uint32_t>(caller), location);
}

bool Definitions::intern(std::span<const RawFrame> frames, DescribePython describe,
                         std::vector<std::uint32_t>& ids) {
  const std::lock_guard lock(mutex_);
  for (const RawFrame& frame : frames.subspan(ids.size())) {
    const std::uint32_t caller = ids.empty() ? 0 : ids.back();
    const std::uint32_t id = remember(by_raw_frame_, kMaxFrames, {frame, caller}, [&] {
      return describe != nullptr ? define_python(caller, describe(frame))
                                 : define_native(caller, frame.code);
    });
    if (id == 0) return false;
    ids.push_back(id);
  }
  return true;
}

std::uint32_t Definitions::define_text(std::string_view value) {
  if (value.empty()) return 0;
  value = value.substr(0, trace::kMaxTextBytes);
  return remember(texts_, kMaxTexts, std::string(value), [&] {
    return recorder_.emit(trace::Text{text_count_ + 1U}, value) ? ++text_count_ : 0;
  });
}

std::uint32_t Definitions::define_python(std::uint32_t caller, const PythonLocation& location) {
  const std::uint32_t file = define_text(location.file);
  const std::uint32_t function = define_text(location.function);
  return remember(by_location_, kMaxFrames,
                  {{u64{location.operation} << 32 | file, location.line, function}, caller}, [&] {
                    const trace::PythonFrame frame{
                        frame_count_ + 1U, caller,        file,
                        function,          location.line, location.operation};
                    return recorder_.emit(frame) ? ++frame_count_ : 0;
                  });
}

std::uint32_t Definitions::define_native(std::uint32_t caller, std::uintptr_t return_address) {
  const std::uintptr_t call = return_address - 1;  // The return address may be on the next line.
  const LoadedModule loaded = module_at(call);
  const std::uint32_t module = remember(modules_, kMaxTexts, loaded.path + loaded.build_id, [&] {
    const trace::Module event{module_count_ + 1U, define_text(loaded.path),
                              define_text(loaded.build_id), loaded.load_bias};
    return recorder_.emit(event) ? ++module_count_ : 0;
  });
  const trace::NativeFrame frame{frame_count_ + 1U, caller, module, call - loaded.load_bias};
  return recorder_.emit(frame) ? ++frame_count_ : 0;
}

trace::StackId StackCache::intern(Definitions& definitions, std::span<const RawFrame> frames,
                                  DescribePython describe) {
  const auto [changed, kept_end] =
      std::mismatch(frames.rbegin(), frames.rend(), frames_.begin(), frames_.end());
  frames_.erase(kept_end, frames_.end());
  ids_.resize(frames_.size());
  if (changed != frames.rend()) {
    frames_.insert(frames_.end(), changed, frames.rend());
    if (!definitions.intern(frames_, describe, ids_)) frames_.clear();
  }
  return frames_.empty() ? 0 : ids_.back();
}

}  // namespace vramscope::interpose
