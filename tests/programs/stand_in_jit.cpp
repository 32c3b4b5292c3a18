// Built under the name of the driver's PTX compiler, and preloaded in the driver's place for one call.
#include <cuda.h>

CUresult cuModuleLoadData(CUmodule* /*module*/, const void* /*image*/) {
  for (volatile bool compiling = true; compiling;) {
  }
  return CUDA_SUCCESS;
}
