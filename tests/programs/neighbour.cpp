// Another preload, which wraps `getppid` the usual way. RTLD_NEXT depends on who asks, so a careless hook breaks it.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>

extern "C" pid_t getppid() {
  std::puts("neighbour");
  return reinterpret_cast<pid_t (*)()>(dlsym(RTLD_NEXT, "getppid"))();
}
