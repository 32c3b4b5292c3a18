// Checks what programs rely on in dlsym and dlerror, before and after CUDA starts. The argument is the plugin's path.
#include <dlfcn.h>

#include <cerrno>
#include <cstring>

#include "program.hpp"

namespace {

void expect_missing(void* library, const char* name) {
  expect(dlsym(library, name) == nullptr);
  const char* error = dlerror();
  expect(error != nullptr && std::strstr(error, name) != nullptr);
}

void check_look_ups(void* plugin, void* driver) {
  expect(getppid() > 0);
  expect(dlsym(RTLD_DEFAULT, "plugin_finds_itself") == nullptr && dlerror() != nullptr);
  expect(reinterpret_cast<bool (*)()>(dlsym(plugin, "plugin_finds_itself"))());
  expect(dlsym(RTLD_NEXT, "puts") != nullptr && dlerror() == nullptr);
  expect(dlsym(driver, "cuLaunchKernel") != nullptr && dlerror() == nullptr);
  expect_missing(driver, "cuNoSuchCall");
  expect_missing(driver, "cuMemcpy3DPeer");  // A real call, which this driver lacks.
  expect_missing(plugin, "cuLaunchKernel");
}

}  // namespace

int main(int argc, char** argv) {
  expect(argc == 2);
  void* plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  expect(plugin != nullptr && driver != nullptr);
  check_look_ups(plugin, driver);
  errno = EDOM;
  use_device();
  launch(load_kernel("add", "step"));
  check(cuCtxSynchronize());
  expect(errno == EDOM);
  expect(dlerror() == nullptr);
  check_look_ups(plugin, driver);
}
