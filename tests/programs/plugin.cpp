// Loaded with RTLD_LOCAL, so that RTLD_DEFAULT finds its symbols only when it is the one to ask.
#include <dlfcn.h>

extern "C" bool plugin_finds_itself() { return dlsym(RTLD_DEFAULT, "plugin_finds_itself") != nullptr; }
