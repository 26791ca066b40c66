#include "interpose/stacks.h"

#include <pthread.h>

#include <utility>

#include "interpose/native_stack.h"
#include "interpose/python_stack.h"

namespace vramscope::interpose {
namespace {

struct ThreadStacks {
  const Recorder* recorder;  // Whose ids the caches hold. A forked child has another.
  PythonStack python;
  NativeStack native;
};

// A plain pointer: hooks also run after a thread's C++ destructors.
thread_local ThreadStacks* this_thread = nullptr;

ThreadStacks& renew_thread_stacks(const Recorder& recorder) {
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    if (pthread_key_create(&created, [](void*) { delete std::exchange(this_thread, nullptr); })) {
      throw std::bad_alloc();
    }
    return created;
  }();
  delete std::exchange(this_thread, nullptr);
  this_thread = new ThreadStacks{&recorder};
  pthread_setspecific(key, this_thread);
  return *this_thread;
}

}  // namespace

Stacks capture_stacks(Recorder& recorder, Native native) {
  ThreadStacks& thread = this_thread != nullptr && this_thread->recorder == &recorder
                             ? *this_thread
                             : renew_thread_stacks(recorder);
  Stacks stacks;
  if (native == Native::kAlways || interpreter == nullptr) {
    stacks.native = thread.native.capture(recorder);
  }
  if (const Interpreter* python = interpreter) {
    stacks.python = thread.python.capture(*python, recorder.definitions());
  }
  if (native == Native::kWithoutPython && stacks.python != 0) {
    stacks.native = 0;
  } else if (stacks.native == 0) {
    stacks.native = thread.native.capture(recorder);
  }
  return stacks;
}

}  // namespace vramscope::interpose
