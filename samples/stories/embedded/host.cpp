// Stands for R: a program that loads Python only when it comes to need it.
// Usage: embedding_host LIBPYTHON PYTHON ARGUMENTS...
#include <dlfcn.h>

#include <cstdio>

int main(int argc, char** argv) {
  void* python = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : nullptr;
  if (python == nullptr) {
    std::fprintf(stderr, "%s\n",
                 argc > 1 ? dlerror() : "usage: embedding_host LIBPYTHON PYTHON ARGUMENTS...");
    return 2;
  }
  return reinterpret_cast<int (*)(int, char**)>(dlsym(python, "Py_BytesMain"))(argc - 2, argv + 2);
}
