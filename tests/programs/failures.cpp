// Work that does not run, and errors that mean nothing. The argument names one. Most print what the driver answered.
#include <sys/resource.h>
#include <sys/wait.h>

#include "scenario.hpp"

asm(".pushsection .nv_fatbin, \"a\"\n.balign 8\n.incbin \"" FAT_BINARY "\"\n.popsection");

extern "C" CUresult cudaLaunchKernel(const char* image, const char* name);
extern "C" void launch_best_fit(CUfunction kernel);

namespace {

void print(CUresult result) {
  std::printf("%d\n", result);
  std::fflush(stdout);
}

CUresult get_library_kernel(const char* image, const char* name, CUkernel& kernel) {
  CUlibrary library = nullptr;
  check(cuLibraryLoadData(&library, image, nullptr, nullptr, 0, nullptr, nullptr, 0));
  return cuLibraryGetKernel(&kernel, library, name);
}

CUresult launch_shaped(CUfunction kernel, unsigned blocks, unsigned threads, unsigned shared_bytes = 0) {
  return cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, shared_bytes, nullptr, nullptr, nullptr);
}

void large_block() { print(launch_shaped(load_kernel("add", "scale"), 1, 2048)); }
void empty_grid() { print(launch_shaped(load_kernel("add", "scale"), 0, 32)); }
void many_registers() { print(launch_shaped(load_kernel("heavy", "scale"), 1, 1024)); }
void much_shared() { print(launch_shaped(load_kernel("add", "scale"), 1, 32, 65536)); }
void wrong_architecture() { print(cudaLaunchKernel("alien _Z4fillPi", "_Z4fillPi")); }

void too_much_shared() {
  CUkernel kernel = nullptr;
  check(get_library_kernel("add scale", "scale", kernel));
  print(launch_shaped(reinterpret_cast<CUfunction>(kernel), 1, 32, 300000));
}

void then_abort() {
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  await_test();
  large_block();
  std::abort();
}

void repeats_then_hang() {
  CUfunction scale = load_kernel("add", "scale");
  for (int i = 0; i < 500; ++i) expect(launch_shaped(scale, 1, 4096) == CUDA_ERROR_INVALID_VALUE);
  launch(load_kernel("spin", "await_scaled"));
  check(cuCtxSynchronize());
}

void handled() {
  int gate = 0;
  launch(load_kernel("spin", "brief"), nullptr, &gate);
  print(cuStreamQuery(nullptr));
  release(gate);
  CUdeviceptr memory = 0;
  print(cuMemAlloc(&memory, std::size_t{1} << 40U));
  CUkernel kernel = nullptr;
  print(get_library_kernel("alien tuned", "tuned", kernel));
  print(get_library_kernel("add plain", "absent", kernel));
  launch_best_fit(load_kernel("heavy", "gemm"));
  print(cuCtxSynchronize());
}

// The first kernel is known to have finished, and the fault comes only once the last is queued.
void queue_fault(bool with_neighbour) {
  static int gate = 0;
  CUfunction innocent = load_kernel("add", "innocent");
  CUfunction scatter = load_kernel("fault", "scatter");
  CUfunction neighbour = load_kernel("add", "neighbour");
  launch(innocent);
  check(cuCtxSynchronize());
  launch(scatter, nullptr, &gate);
  for (int i = 0; with_neighbour && i < 10; ++i) launch(neighbour);
  release(gate);
}

void meet_fault() {
  int result = 0;
  print(cuMemcpyDtoH(&result, reinterpret_cast<CUdeviceptr>(&result), sizeof result));
  print(cuCtxSynchronize());
}

void fault() {
  queue_fault(false);
  meet_fault();
}

void fault_among_others() {
  queue_fault(true);
  meet_fault();
}

void unseen_fault() {
  queue_fault(false);
  await_test();
}

void blocking_fault() { print(try_launch(load_kernel("fault", "scatter"))); }

void in_child(Scenario body) {
  const pid_t child = fork();
  if (child == 0) {
    body();
    std::exit(0);
  }
  int status = -1;
  expect(waitpid(child, &status, 0) == child && status == 0);
}

void child_uses_cuda() {
  in_child([] {
    print(cuCtxSynchronize());
    print(cuInit(0));
    print(cuStreamSynchronize(nullptr));
  });
}

void child_exits() {
  in_child([] { say("child"); });
}

}  // namespace

int main(int argc, char** argv) {
  expect(argc == 2);
  if (cuInit(0) != CUDA_SUCCESS) {
    print(cuInit(0));
    return 1;
  }
  use_device();
  choose<Scenario>(argv[1], {{"large_block", large_block},
                             {"empty_grid", empty_grid},
                             {"many_registers", many_registers},
                             {"much_shared", much_shared},
                             {"too_much_shared", too_much_shared},
                             {"wrong_architecture", wrong_architecture},
                             {"then_abort", then_abort},
                             {"repeats_then_hang", repeats_then_hang},
                             {"handled", handled},
                             {"fault", fault},
                             {"fault_among_others", fault_among_others},
                             {"unseen_fault", unseen_fault},
                             {"blocking_fault", blocking_fault},
                             {"child_uses_cuda", child_uses_cuda},
                             {"child_exits", child_exits}})();
  return 7;
}
