#include "interpose/binding.h"

#include <array>
#include <atomic>
#include <string>
#include <utility>

#include "interpose/hooks.h"
#include "interpose/loader.h"
#include "interpose/recorder.h"
#include "trace/hash.h"

namespace vramscope::interpose {

// One name can stand for several real functions: per-thread-stream twins, two runtimes, another
// interposer. Each gets a slot, and each slot has a wrapper of its own.
constexpr std::size_t kSlots = 8;

struct Binding {
  std::array<std::atomic<void*>, kSlots> real;
  std::array<std::atomic<std::uintptr_t>, 256>
      callers;  // A call site or a module, * kSlots + slot.
};

struct Hook {
  std::string_view symbol, resolver_name, library;
  int since;
  Binding* binding;
  void* (*wrapper)(std::size_t slot);
};

namespace {

std::size_t slot_for(Binding& binding, void* real) {
  std::size_t slot = 0;
  for (; slot < kSlots; ++slot) {
    void* bound = nullptr;
    if (binding.real[slot].compare_exchange_strong(bound, real) || bound == real) break;
  }
  return slot;
}

std::atomic<std::uintptr_t>& cache_entry(Binding& binding, const void* key) {
  return binding
      .callers[trace::mix(reinterpret_cast<std::uintptr_t>(key)) % binding.callers.size()];
}

void* bound_for(Binding& binding, const void* key) {
  const std::uintptr_t entry = cache_entry(binding, key).load(std::memory_order_acquire);
  const bool known = entry != 0 && entry / kSlots == reinterpret_cast<std::uintptr_t>(key);
  return known ? binding.real[entry % kSlots].load() : nullptr;
}

void bind(Binding& binding, const void* key, void* real) {
  if (const std::size_t slot = real != nullptr ? slot_for(binding, real) : kSlots; slot < kSlots) {
    cache_entry(binding, key) = reinterpret_cast<std::uintptr_t>(key) * kSlots + slot;
  }
}

void* bind_caller(Binding& binding, const void* caller);

template <std::size_t Length>
struct Name {
  constexpr Name(const char (&name)[Length]) {  // NOLINT: converts a literal template argument.
    for (std::size_t i = 0; i < Length; ++i) text[i] = name[i];
  }
  std::array<char, Length> text{};
};

template <Name Symbol, auto Handler>
struct Entry;

template <Name Symbol, class Result, class... Arguments,
          Result (*Handler)(Result (*)(Arguments...), Arguments...)>
struct Entry<Symbol, Handler> {
  using Function = Result (*)(Arguments...);
  static inline Binding binding;

  template <std::size_t Slot>
  static Result through_slot(Arguments... arguments) {
    return Handler(reinterpret_cast<Function>(binding.real[Slot].load()), arguments...);
  }

  static void* wrapper(std::size_t slot) {
    return [slot]<std::size_t... Slot>(std::index_sequence<Slot...>) {
      return reinterpret_cast<void*>(std::array<Function, kSlots>{&through_slot<Slot>...}[slot]);
    }(std::make_index_sequence<kSlots>());
  }

  static Result exported(Arguments... arguments) {
    const void* caller = __builtin_return_address(0);
    void* real = bound_for(binding, caller);
    if (real == nullptr) real = bind_caller(binding, caller);
    if (real != nullptr) return Handler(reinterpret_cast<Function>(real), arguments...);
    // Only a weak reference, in a process without the library, gets here.
    if constexpr (std::is_same_v<Result, Status>) {
      return CUDA_ERROR_NOT_INITIALIZED;
    } else {
      return Result();
    }
  }
};

#define VRAMSCOPE_ROW(symbol, resolver_name, library, since, handler) \
  Hook{symbol,                                                        \
       resolver_name,                                                 \
       library,                                                       \
       since,                                                         \
       &Entry<symbol, handler>::binding,                              \
       &Entry<symbol, handler>::wrapper},
#define VRAMSCOPE_DRIVER_ROW(symbol, name, since, handler) \
  VRAMSCOPE_ROW(symbol, name, "libcuda.so", since, handler)
#define VRAMSCOPE_LIBRARY_ROW(symbol, library, since, handler) \
  VRAMSCOPE_ROW(symbol, "", library, since, handler)

constexpr std::array kHooks{VRAMSCOPE_DRIVER_HOOKS(VRAMSCOPE_DRIVER_ROW)
                                VRAMSCOPE_LIBRARY_HOOKS(VRAMSCOPE_LIBRARY_ROW)};

// A library's first call binds every hook for it. Its later ones, such as a pool's first free, may
// come under a lock that a constructor inside another thread's dlopen is waiting for.
void* bind_caller(Binding& binding, const void* caller) {
  const void* module = module_identity(caller);
  void* real = bound_for(binding, module);
  if (real == nullptr) {
    for (const Hook& hook : kHooks) {
      void* found =
          find_definition(hook.symbol.data(), hook.library, caller);  // NOLINT: a literal.
      bind(*hook.binding, module, found);
      if (hook.binding == &binding) real = found;
    }
  }
  bind(binding, caller, real);
  return real;
}

// Exports are jumps, so that a row need not repeat its signature and the caller's return address
// stays in place.
#define VRAMSCOPE_EXPORT(symbol, unused, since, handler)                      \
  asm(".pushsection .text.exports, \"ax\"\n.globl " symbol "\n.type " symbol  \
      ", @function\n" symbol                                                  \
      ":\n.cfi_startproc\nendbr64\njmp %P0\n.cfi_endproc\n.popsection" ::"X"( \
          &Entry<symbol, handler>::exported));

}  // namespace

[[gnu::used, gnu::no_sanitize_address]] void define_exports() {
  VRAMSCOPE_DRIVER_HOOKS(VRAMSCOPE_EXPORT)
  VRAMSCOPE_LIBRARY_HOOKS(VRAMSCOPE_EXPORT)
}

namespace {

void notice_untraced(std::string_view name, const char* reason) {
  record(Start::kIfNeeded, [&](Recorder& recorder) {
    recorder.notice(std::string(name) + " is not traced: " + reason);
  });
}

// The driver answers with the newest ABI that is not later than the requested version.
const Hook* hook_resolved_by(std::string_view name, int version) {
  const Hook* newest = nullptr;
  for (const Hook& hook : kHooks) {
    if (hook.resolver_name == name && hook.since <= version &&
        (newest == nullptr || hook.since > newest->since)) {
      newest = &hook;
    }
  }
  return newest;
}

template <class Resolve>
Status resolve_wrapped(const char* name, void** function, int version, Resolve resolve) {
  const Status status = resolve(function, version);
  if (status != CUDA_SUCCESS || name == nullptr || *name == '\0' || *function == nullptr) {
    return status;
  }
  const Hook* hook = hook_resolved_by(name, version);
  if (hook == nullptr) return status;
  if (version > kNewestKnownCuda) {
    void* known = nullptr;
    if (resolve(&known, kNewestKnownCuda) != CUDA_SUCCESS || known != *function) {
      notice_untraced(name, "its signature is newer than this vramscope");
      return status;
    }
  }
  *function = wrap(*hook, *function);
  return status;
}

}  // namespace

Status on_get_proc_address(Real<const char*, void**, int, cuuint64_t> real, const char* name,
                           void** function, int version, cuuint64_t flags) {
  return resolve_wrapped(name, function, version,
                         [=](void** out, int wanted) { return real(name, out, wanted, flags); });
}

Status on_get_proc_address_v2(Real<const char*, void**, int, cuuint64_t, void*> real,
                              const char* name, void** function, int version, cuuint64_t flags,
                              void* found) {
  return resolve_wrapped(name, function, version, [=](void** out, int wanted) {
    return real(name, out, wanted, flags, out == function ? found : nullptr);
  });
}

const Hook* cuda_hook_named(std::string_view symbol) {
  if (!symbol.starts_with("cu")) return nullptr;
  for (const Hook& hook : kHooks) {
    if (hook.symbol == symbol) return &hook;
  }
  return nullptr;
}

void* wrap(const Hook& hook, void* real) {
  if (is_own_code(real)) return real;
  const std::size_t slot = slot_for(*hook.binding, real);
  if (slot < kSlots) return hook.wrapper(slot);
  notice_untraced(hook.symbol, "too many libraries define it");
  return real;
}

}  // namespace vramscope::interpose
