/* Optional markers for programs whose steps or epochs vramscope does not find by itself.
 * There is nothing to link, and the calls do nothing when the program is not traced. */
#ifndef VRAMSCOPE_H
#define VRAMSCOPE_H

#include <dlfcn.h>
#include <string.h>

/* NOLINTBEGIN(modernize-*): this header is C. */

static inline void vramscope_call_(const char* name) {
  void* found = dlsym(NULL, name); /* RTLD_DEFAULT, which strict C modes do not declare. */
  void (*function)(void);
  if (found == NULL) {
    dlerror();
    return;
  }
  memcpy(&function, &found, sizeof function);
  function();
}

/* Call once in each step, at its start or its end. */
static inline void vramscope_step(void) { vramscope_call_("vramscope_mark_step"); }

/* Call once in each epoch, at its start or its end. */
static inline void vramscope_epoch(void) { vramscope_call_("vramscope_mark_epoch"); }

/* NOLINTEND(modernize-*) */

#endif
