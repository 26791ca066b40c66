#include "interpose/native_stack.h"

#include <algorithm>

#include "interpose/interpreter.h"
#include "interpose/loader.h"
#include "interpose/recorder.h"

namespace vramscope::interpose {
namespace {

constexpr std::size_t kMaxDepth = 256;  // The innermost frames are kept.

// Learning costs as much as dozens of unwinds, so it is limited, and nothing is ever evicted.
constexpr std::uint8_t kSightingsToLearn = 4;
constexpr std::size_t kMaxKnownAtOneDepth = 16;
constexpr std::size_t kMaxKnownWords = 1 << 15;

std::uintptr_t key_of(const void* frame) { return reinterpret_cast<std::uintptr_t>(frame); }

// In order, and stopping at the first difference: each match shows that the next read is valid.
bool still_hold(const std::vector<StackWord>& words) {
  return std::ranges::all_of(words,
                             [](const StackWord& word) { return *word.address == word.value; });
}

}  // namespace

[[gnu::noinline]] trace::StackId NativeStack::capture(Recorder& recorder) {
  const void* frame = __builtin_frame_address(0);
  if (const std::uint32_t generation = unload_generation; generation != generation_) {
    generation_ = generation;
    known_.clear();
    known_words_ = 0;
    sightings_ = {};
  }
  if (const auto candidates = known_.find(key_of(frame)); candidates != known_.end()) {
    for (const Known& known : candidates->second) {
      if (still_hold(known.words)) return known.id;
    }
  }

  // A call from an interpreter that was loaded late is always a stack not seen before.
  look_for_interpreter(recorder);
  const Unwinder* unwinder = Unwinder::get();
  if (unwinder == nullptr) {
    static std::atomic<bool> told = false;
    if (!told.exchange(true)) {
      recorder.notice(
          "native stacks are missing: the vramscope folder that belongs beside "
          "libvramscope.so was not found");
    }
    return 0;
  }
  const trace::StackId id = unwind(recorder, *unwinder);
  if (id != 0 && ++sightings_[id % sightings_.size()] == kSightingsToLearn) {
    learn(*unwinder, frame, id);
  }
  return id;
}

trace::StackId NativeStack::unwind(Recorder& recorder, const Unwinder& unwinder) {
  std::array<void*, kMaxDepth> addresses;
  frames_.clear();
  for (void* address : std::span(addresses).first(unwinder.backtrace(addresses))) {
    if (address == nullptr || is_own_code(address)) continue;
    frames_.push_back({reinterpret_cast<std::uintptr_t>(address), 0, generation_});
  }
  return cache_.intern(recorder.definitions(), frames_, nullptr);
}

void NativeStack::learn(const Unwinder& unwinder, const void* frame, trace::StackId id) {
  if (known_words_ >= kMaxKnownWords) return;
  std::vector<Known>& candidates = known_[key_of(frame)];
  if (candidates.size() >= kMaxKnownAtOneDepth) return;
  std::vector<StackWord> words = unwinder.deciding_words(frame);
  // Both ways of unwinding must agree.
  auto expected = frames_.begin();
  for (const StackWord& word : words) {
    if (expected != frames_.end() && word.value == expected->code) ++expected;
  }
  if (words.empty() || expected != frames_.end()) return;
  known_words_ += words.size();
  candidates.push_back({std::move(words), id});
}

}  // namespace vramscope::interpose
