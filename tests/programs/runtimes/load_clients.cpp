// Loads the libraries named by its arguments, each privately, and prints which runtime each reaches, twice over.
// A name after "+" is loaded globally, and one after "-" is not called the first time.
#include <dlfcn.h>

#include "../program.hpp"

int main(int argc, char** argv) {
  for (int round = 0; round < 2; ++round) {
    for (int i = 1; i < argc; ++i) {
      const char sign = argv[i][0];
      void* client = dlopen(argv[i] + (sign == '/' ? 0 : 1), RTLD_NOW | (sign == '+' ? RTLD_GLOBAL : RTLD_LOCAL));
      expect(client != nullptr);
      if (sign != '-' || round != 0) say(reinterpret_cast<const char* (*)()>(dlsym(client, "runtime_reached"))());
    }
  }
}
