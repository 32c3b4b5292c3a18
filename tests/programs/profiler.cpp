// Stands in for a profiler that NVTX loads.
#include <cstdio>

extern "C" int InitializeInjectionNvtx2(const void* /*get_export_table*/) {
  std::puts("profiler attached");
  std::fflush(stdout);
  return 1;
}
