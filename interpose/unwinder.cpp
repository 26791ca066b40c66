#include "interpose/unwinder.h"

#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <libunwind.h>
#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>

#include "interpose/fork_gate.h"
#include "interpose/loader.h"
#include "interpose/uncancellable.h"

#define VRAMSCOPE_QUOTED(name) #name
#define VRAMSCOPE_SYMBOL(name) VRAMSCOPE_QUOTED(name)

namespace vramscope::interpose {

struct Unwinder::Api {
  decltype(&unw_backtrace) backtrace;
  decltype(&unw_tdep_getcontext) get_context;
  decltype(&unw_init_local) init_local;
  decltype(&unw_step) step;
  decltype(&unw_get_reg) get_register;
  decltype(&unw_get_save_loc) get_save_location;
  decltype(&unw_get_accessors) get_accessors;
  decltype(&unw_flush_cache) flush_cache;
  unw_addr_space_t* address_space;
};

namespace {

constexpr std::size_t kMaxDecidingWords = 512;

thread_local std::uintptr_t stack_bottom = 0, stack_top = 0;

void find_stack_bounds() {
  if (stack_top != 0) return;
  const Uncancellable uncancellable;
  stack_top = 1;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void* bottom = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &bottom, &size);
  pthread_attr_destroy(&attributes);
  stack_bottom = reinterpret_cast<std::uintptr_t>(bottom);
  stack_top = stack_bottom + size;
}

// libunwind's own accessor tests addresses by writing them into a pipe. If the program has closed
// that descriptor and reused its number, the bytes land in the program's file.
int access_word(unw_addr_space_t, unw_word_t address, unw_word_t* value, int write, void*) {
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  if (here >= stack_bottom && address >= here && address < stack_top - sizeof *value) {
    auto* word = reinterpret_cast<unw_word_t*>(address);
    if (write != 0) *word = *value;  // Only ever to its own copy of the registers.
    *value = *word;
    return 0;
  }
  if (write != 0) return -UNW_EINVAL;
  const iovec to{value, sizeof *value};
  const iovec from{reinterpret_cast<void*>(address), sizeof *value};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == sizeof *value ? 0 : -UNW_EINVAL;
}

StackWord word_at(std::uintptr_t address) {
  const auto* word = reinterpret_cast<const std::uintptr_t*>(address);
  return {word, *word};
}

}  // namespace

void Unwinder::load() {
  const Uncancellable uncancellable;
  const std::string path = own_directory() + "/vramscope/libunwind-vramscope.so";
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  Api api{};
  bool complete = library != nullptr;
  const auto find = [&]<class Pointer>(Pointer& pointer, const char* symbol) {
    if (complete) pointer = reinterpret_cast<Pointer>(next_dlsym()(library, symbol));
    complete = pointer != nullptr;
  };
  find(api.backtrace, VRAMSCOPE_SYMBOL(unw_backtrace));
  find(api.get_context, VRAMSCOPE_SYMBOL(unw_tdep_getcontext));
  find(api.init_local, VRAMSCOPE_SYMBOL(unw_init_local));
  find(api.step, VRAMSCOPE_SYMBOL(unw_step));
  find(api.get_register, VRAMSCOPE_SYMBOL(unw_get_reg));
  find(api.get_save_location, VRAMSCOPE_SYMBOL(unw_get_save_loc));
  find(api.get_accessors, VRAMSCOPE_SYMBOL(unw_get_accessors));
  find(api.flush_cache, VRAMSCOPE_SYMBOL(unw_flush_cache));
  find(api.address_space, VRAMSCOPE_SYMBOL(unw_local_addr_space));
  const bool program_has_libunwind =
      next_dlsym()(RTLD_DEFAULT, VRAMSCOPE_SYMBOL(unw_local_addr_space)) != nullptr;
  dlerror();
  if (!complete) return;
  // Where the program is linked to a libunwind of its own, this copy binds to that one's state,
  // which is not ours to change.
  if (!program_has_libunwind) {
    api.get_accessors(*api.address_space)->access_mem = access_word;
  }
  api_ = new Api(api);
}

const Unwinder* Unwinder::get() {
  const auto& unwinder = found_once<Unwinder>([](Unwinder& fresh) { fresh.load(); });
  return unwinder.api_ != nullptr ? &unwinder : nullptr;
}

std::size_t Unwinder::backtrace(std::span<void*> addresses) const {
  static std::atomic<std::uint32_t> flushed_for = 0;
  if (const std::uint32_t generation = unload_generation; flushed_for != generation) {
    api_->flush_cache(*api_->address_space, 0, 0);
    flushed_for = generation;
  }
  find_stack_bounds();
  const ForkGate gate;
  return api_->backtrace(addresses.data(), static_cast<int>(addresses.size()));
}

// A return address fixes the size of its frame, and so the place of the next return address, unless
// the frame is addressed through rbp. Then the saved rbp decides too.
std::vector<StackWord> Unwinder::deciding_words(const void* frame) const {
  const auto base = reinterpret_cast<std::uintptr_t>(frame);
  const ForkGate gate;
  unw_context_t context;
  unw_cursor_t cursor;
  if (api_->get_context(&context) != 0 || api_->init_local(&cursor, &context) != 0) return {};
  const auto value_of = [&](int name) {
    unw_word_t value = 0;
    api_->get_register(&cursor, name, &value);
    return value;
  };

  std::vector<StackWord> words;
  while (words.size() < kMaxDecidingWords) {
    const unw_word_t sp = value_of(UNW_REG_SP);
    const unw_word_t ip = value_of(UNW_REG_IP);
    const unw_word_t bp = value_of(UNW_X86_64_RBP);
    unw_save_loc_t saved_bp{};
    api_->get_save_location(&cursor, UNW_X86_64_RBP, &saved_bp);
    const int stepped = api_->step(&cursor);
    if (stepped < 0) return {};
    if (sp > base) {
      words.push_back(word_at(sp - 8));
      if (words.back().value != ip) return {};  // A signal frame, or a switched stack.
    }
    if (stepped == 0) return words;
    const unw_word_t caller_sp = value_of(UNW_REG_SP);
    if (caller_sp <= sp) return {};
    if (sp <= base || bp < sp || bp > caller_sp) continue;

    if (saved_bp.type != UNW_SLT_MEMORY || saved_bp.u.addr < base) return {};
    words.push_back(word_at(saved_bp.u.addr));
    // A frame that realigns the stack keeps its caller's stack pointer just below rbp.
    for (unw_word_t below = bp - 8; below >= sp && below + 64 >= bp; below -= 8) {
      if (word_at(below).value == caller_sp) words.push_back(word_at(below));
    }
  }
  return {};
}

}  // namespace vramscope::interpose
