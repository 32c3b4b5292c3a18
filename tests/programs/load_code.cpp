// Hands the driver the content of a file.
#include <fstream>
#include <iterator>
#include <string>

#include "program.hpp"

int main(int /*count*/, char** arguments) {
  std::ifstream file(arguments[1], std::ios::binary);
  const std::string image(std::istreambuf_iterator<char>(file), {});
  use_device();
  CUmodule module = nullptr;
  check(cuModuleLoadData(&module, image.c_str()));
}
