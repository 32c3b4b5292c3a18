// The program hands the driver a huge kernel as PTX.
// expect: compiling cuModuleLoadData
// build: -lcuda
// shows: kernel mix
// shows: gave it PTX
#include <cuda.h>
#include <unistd.h>

#include <string>

int main() {
  alarm(120);
  std::string ptx =
      ".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry mix(.param .u64 v) {\n"
      ".reg .u64 a, b; .reg .pred p; ld.param.u64 a, [v]; ld.u64 b, [a];\n";
  for (int i = 0; i < 50000; ++i)
    ptx += "{ mad.lo.u64 a, a, b, 7; setp.lt.u64 p, a, b; @p bra ON; st.u64 [a], b; ld.u64 b, [a+8]; ON: }\n";
  ptx += "ret; }\n";
  cudaFree(nullptr);
  CUmodule module = nullptr;
  return cuModuleLoadData(&module, ptx.c_str());
}
