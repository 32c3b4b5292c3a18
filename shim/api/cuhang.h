/* What a program can tell cuhang. There is nothing to link, except for -ldl before glibc 2.34, and without cuhang in
 * the process every function does nothing. libcuhang.so exports the same names, for languages that cannot include this.
 * Any thread may call them. SPDX-License-Identifier: MIT */
#ifndef CUHANG_H
#define CUHANG_H

#include <stddef.h>
#include <string.h>

#ifdef __linux__
#include <dlfcn.h>

/* Fills in `function`, or returns 0. A weak symbol would not do: outside a PIE the linker makes it null for good. */
static __inline__ int cuhang_find_(int index, void* function) {
  static const char* const names[] = {"cuhang_label", "cuhang_begin_section", "cuhang_end_section", "cuhang_dump"};
  static void* known[4];
  void* address = __atomic_load_n(&known[index], __ATOMIC_RELAXED);
  if (!address) {
    address = dlsym(NULL, names[index]);
    if (!address) (void)dlerror();
    if (!address) address = known;
    __atomic_store_n(&known[index], address, __ATOMIC_RELAXED);
  }
  memcpy(function, &address, sizeof address);
  return address != known;
}

/* At load time, since dlsym takes the loader's lock and allocates, which a signal handler must not do. */
__attribute__((constructor)) static void cuhang_find_all_(void) {
  void* function;
  int index;
  for (index = 0; index < 4; ++index) cuhang_find_(index, &function);
}
#else
#define cuhang_find_(index, function) (memset(function, 0, sizeof *(function)), 0)
#endif

/* Names the step that the process is in, for reports. The first 127 bytes are copied. NULL or "" clears it. */
static __inline__ void cuhang_label(const char* text) {
  void (*function)(const char*);
  if (cuhang_find_(0, &function)) function(text);
}

/* Until the result is given to cuhang_end_section, each of the process's timeouts is at least this long. */
static __inline__ unsigned cuhang_begin_section(double seconds) {
  unsigned (*function)(double);
  return cuhang_find_(1, &function) ? function(seconds) : 0;
}

static __inline__ void cuhang_end_section(unsigned section) {
  void (*function)(unsigned);
  if (cuhang_find_(2, &function)) function(section);
}

/* Dumps the process and prints the report on stderr. Returns 1 once the dump is saved, and 0 if it is not. */
static __inline__ int cuhang_dump(void) {
  int (*function)(void);
  return cuhang_find_(3, &function) ? function() : 0;
}

#ifdef __cplusplus
/* A section that ends with its scope. */
class CuhangSection {
 public:
  explicit CuhangSection(double seconds) : section_(cuhang_begin_section(seconds)) {}
  ~CuhangSection() { cuhang_end_section(section_); }
  CuhangSection(const CuhangSection&) = delete;
  CuhangSection& operator=(const CuhangSection&) = delete;

 private:
  unsigned section_;
};
#endif

#endif
