// The stuck kernel and its stream have the handles of a kernel and a stream that are gone.
#include "program.hpp"

int main() {
  use_device();
  CUmodule module = nullptr;
  CUfunction former = nullptr;
  check(cuModuleLoadData(&module, "add former"));
  check(cuModuleGetFunction(&former, module, "former"));
  CUstream old_stream = make_stream(CU_STREAM_DEFAULT);
  launch(former, old_stream);
  check(cuStreamSynchronize(old_stream));
  check(cuStreamDestroy(old_stream));
  check(cuModuleUnload(module));

  CUfunction latter = load_kernel("spin", "latter");
  CUstream stream = make_stream();
  expect(latter == former && stream == old_stream);
  launch(latter, stream);
  check(cuStreamSynchronize(stream));
}
