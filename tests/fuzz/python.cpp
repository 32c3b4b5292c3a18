// The readers of Python's frames, threads, GIL, exceptions and symbols. The input is the lines of a process's memory.
#include "python_image.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace cuhang::fuzz;
  Image image;
  for (const Line& line : lines_of(bytes, size)) image.lines[line.address - line.address % line_size] = line.bytes;
  read_interpreter(image);
  return 0;
}
