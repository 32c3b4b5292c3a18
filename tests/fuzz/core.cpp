// The reader of GPU cores, the cubins in them included.
#include "collect/gpu/core_file.hpp"
#include "collect/gpu/debugger.hpp"
#include "dump/error.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  using namespace cuhang::collect;
  gpu::parse_line({bytes, std::min<std::size_t>(size, 256)});
  try {
    if (const auto file = native::ElfFile::from_image({bytes, bytes + size})) gpu::read_core(*file);
  } catch (const cuhang::Error&) {
    return 0;
  }
  return 0;
}
