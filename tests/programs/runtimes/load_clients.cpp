// Loads the libraries named by its arguments, each privately, and prints which runtime each reaches, twice over.
#include <dlfcn.h>

#include "../program.hpp"

int main(int argc, char** argv) {
  for (int round = 0; round < 2; ++round) {
    for (int i = 1; i < argc; ++i) {
      void* client = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
      expect(client != nullptr);
      say(reinterpret_cast<const char* (*)()>(dlsym(client, "runtime_reached"))());
    }
  }
}
