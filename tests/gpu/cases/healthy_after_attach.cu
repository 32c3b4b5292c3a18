// A kernel is looked at twice with `cuhang dump --gpu`, and opened with `cuhang gdb`. The work then ends correctly.
// expect: none
// env: CUHANG_TIMEOUT=100
#include "under_tool.cuh"

__global__ void sum_after_gate(const int* gate, int* total) {
  const int own = blockIdx.x * blockDim.x + threadIdx.x;
  spin_until(gate, 1);
  atomicAdd(total, own);
}

bool says(const std::string& arguments, std::initializer_list<const char*> phrases) {
  const Ending ending = run("env -u LD_PRELOAD \"$GPU_TEST_TOOL\" " + arguments);
  for (const char* phrase : phrases) {
    if (ending.status == 0 && ending.output.find(phrase) != std::string::npos) continue;
    std::printf("no \"%s\" from %s:\n%s", phrase, arguments.c_str(), ending.output.c_str());
    return false;
  }
  return true;
}

int main() {
  int *gate = mapped_word(), *total = device_words();
  preload(accumulate);
  sum_after_gate<<<4, 64>>>(gate, total);
  for (int i = 0; i < 100; ++i) accumulate<<<1, 1>>>(total, i);
  sleep(2);
  const std::string pid = std::to_string(getpid());
  for (int look = 0; look < 2 && std::getenv("GPU_TEST_TOOL") != nullptr; ++look)
    require(
        !says("dump --gpu -o looked.json " + pid, {"4 of 4 blocks resident", "inlined at healthy_after_attach.cu:8"}));
  if (std::getenv("GPU_TEST_TOOL") != nullptr) {
    require(!says("gdb " + pid + " -- -batch -ex 'cuda kernel block' -ex 'echo BEGIN\\n' -ex cuhang",
                  {"kernel 0, block (", "BEGIN\ncuhang: ", "accumulate x100"}));
  }
  *gate = 1;
  int result = 0;
  require(cudaMemcpy(&result, total, sizeof result, cudaMemcpyDeviceToHost));
  std::printf("total %d\n", result);
  return result == 255 * 256 / 2 + 99 * 100 / 2 ? 0 : 1;
}
