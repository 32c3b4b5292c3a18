// Started in cuda-gdb, a program rests at a breakpoint in a kernel for longer than the timeout. That is not a stall.
// expect: none
// build: -G
#include "under_tool.cuh"

int main(int argc, char**) {
  if (argc > 1) return work();
  require(cudaFree(nullptr));  // The suite looks for this process's record.
  const Ending ending =
      run("cuda-gdb -nx -batch -ex 'set breakpoint pending on' -ex 'break accumulate' -ex run -ex 'shell sleep 5' "
          "-ex delete -ex continue --args '" +
          std::filesystem::read_symlink("/proc/self/exe").string() + "' work");
  const auto says = [&](const char* phrase) { return ending.output.find(phrase) != std::string::npos; };
  if (says("hit Breakpoint 1") && says("total 950400") && says("exited normally") && !says("cuhang:")) return 0;
  std::fputs(ending.output.c_str(), stdout);
  return 1;
}
