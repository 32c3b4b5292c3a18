// One thread launches a kernel and releases it on the next line while another thread keeps freeing memory.
// Any driver call that a tool adds between the launch and the release can block behind the free, for ever.
#include <atomic>
#include <ctime>
#include <thread>

#include "program.hpp"

namespace {

void keep_freeing(CUcontext context, const std::atomic<bool>& done) {
  check(cuCtxSetCurrent(context));
  while (!done) {
    CUdeviceptr scratch = 0;
    void* pinned = nullptr;
    check(cuMemAlloc(&scratch, 1024));
    check(cuMemAllocHost(&pinned, 1024));
    check(cuMemFree(scratch));
    check(cuMemFreeHost(pinned));
  }
}

}  // namespace

int main() {
  CUcontext context = use_device();
  CUfunction await_round = load_kernel("spin", "await_round");
  CUstream stream = make_stream();
  int released = 0;
  std::atomic<bool> done = false;
  std::thread housekeeping([&] { keep_freeing(context, done); });
  const std::time_t end = std::time(nullptr) + 3;
  for (int round = 1; std::time(nullptr) < end; ++round) {
    launch(await_round, stream, &released, round);
    release(released, round);
    check(cuStreamSynchronize(stream));
  }
  done = true;
  housekeeping.join();
  say("done");
}
