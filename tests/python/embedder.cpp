// Usage: embedder [LIBPYTHON]
// Prints its launch site before, inside and after two lives of an embedded interpreter, or of none.
#include <dlfcn.h>

#include <cstdio>
#include <initializer_list>

extern "C" const char* probe_site();

namespace {

template <class Function>
Function* api(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

void report(const char* moment) { std::printf("%s: %s\n", moment, probe_site()); }

void* launch(void*, void*) {
  report("running");
  return api<void*(long)>("PyLong_FromLong")(0);
}

// ctypes does not survive a second initialisation in every release.
void define_launch() {
  constexpr int takes_no_arguments = 4;
  static struct {
    const char* name = "launch";
    void* (*function)(void*, void*) = launch;
    int flags = takes_no_arguments;
    const char* documentation = nullptr;
  } method;
  void* module = api<void*(const char*)>("PyImport_AddModule")("__main__");
  void* function = api<void*(void*, void*, void*)>("PyCFunction_NewEx")(&method, nullptr, nullptr);
  api<int(void*, const char*, void*)>("PyModule_AddObject")(module, "launch", function);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1 && !dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL)) return 1;
  report("before");
  if (argc == 1) return 0;
  for (const char* program : {"def first(): launch()\nfirst()", "\ndef again(): launch()\nagain()"}) {
    api<void()>("Py_Initialize")();
    report("idle");
    define_launch();
    api<int(const char*)>("PyRun_SimpleString")(program);
    api<void()>("Py_Finalize")();
    report("after");
  }
}
