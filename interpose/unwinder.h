// libunwind, loaded privately: linked normally, it would take over the host's exception handling.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace vramscope::interpose {

// A stack word and the value that it held.
struct StackWord {
  const std::uintptr_t* address;
  std::uintptr_t value;
};

class Unwinder {
 public:
  // Null if the library cannot be loaded.
  static const Unwinder* get();

  // Fills `addresses` with return addresses, innermost first, and returns how many.
  std::size_t backtrace(std::span<void*> addresses) const;

  // The words at and above `frame` that decide an unwind from there, in the order that they are
  // read: while they hold the same values, the stack is the same. Empty if that cannot be shown.
  std::vector<StackWord> deciding_words(const void* frame) const;

 private:
  struct Api;
  void load();

  const Api* api_ = nullptr;
};

}  // namespace vramscope::interpose
