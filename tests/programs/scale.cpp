// More streams, operations, kernels, threads and stalls than the record or the user has room for.
#include <latch>
#include <string>
#include <vector>

#include "scenario.hpp"

namespace {

CUfunction step = nullptr;
CUfunction slice = nullptr;
CUfunction stuck = nullptr;

std::vector<CUstream> eight_streams() {
  std::vector<CUstream> streams(8);
  for (CUstream& stream : streams) stream = make_stream();
  return streams;
}

void deep_queues_stuck() {
  for (CUstream stream : eight_streams()) {
    launch(stuck, stream);  // The head of a deep queue.
    for (int i = 0; i < 1000; ++i) launch(step, stream);
  }
}

void deep_queues_advancing() {
  int gate = 0;
  for (CUstream stream : eight_streams()) {
    launch(stuck, stream, &gate);
    for (int i = 0; i < 1000; ++i) launch(slice, stream, nullptr, 2);
  }
  release(gate);
  check(cuCtxSynchronize());
}

void load_hundred(std::vector<CUfunction>& kernels) {
  std::vector<std::string> names;
  std::string image;
  for (std::size_t i = 0; i < 100; ++i) {
    image += "add " + names.emplace_back("k" + std::to_string(kernels.size() + i) + std::string(300, 'x')) + "\n";
  }
  CUmodule module = nullptr;
  check(cuModuleLoadData(&module, image.c_str()));
  for (const std::string& name : names) check(cuModuleGetFunction(&kernels.emplace_back(), module, name.c_str()));
}

void many_kernels() {
  std::vector<CUfunction> kernels;
  while (kernels.size() < 50000) load_hundred(kernels);
  CUstream busy = make_stream();
  launch(stuck, make_stream());  // Before the flood of names.
  for (CUfunction kernel : kernels) launch(kernel, busy);
  check(cuStreamSynchronize(busy));
}

void many_threads() {
  constexpr int count = 256;
  static std::latch launched(count);
  static CUevent behind_stuck = make_event();
  CUstream shared = make_stream();
  launch(stuck, shared);
  check(cuEventRecord(behind_stuck, shared));
  for (int i = 0; i < count; ++i) {
    in_thread([] {
      launch(step, CU_STREAM_PER_THREAD);
      launched.arrive_and_wait();
      check(cuEventSynchronize(behind_stuck));
    }).detach();
  }
  launched.wait();
}

void churn() {
  for (int i = 0; i < 2000; ++i) {
    in_thread([] {
      CUstream stream = make_stream();
      launch(step, stream);
      launch(step, CU_STREAM_PER_THREAD);
      check(cuStreamDestroy(stream));
    }).join();
  }
  in_thread([] { launch(stuck, make_stream()); }).join();  // After the churn.
}

void one_stream_two_threads() {
  CUstream stream = make_stream();
  std::latch ready(2);
  std::thread rival = in_thread([&] {
    ready.arrive_and_wait();
    for (int i = 0; i < 400; ++i) launch(step, stream);
  });
  int open_gate = 1;
  launch(stuck, stream, &open_gate);
  ready.arrive_and_wait();
  for (int i = 0; i < 400; ++i) launch(i == 200 ? stuck : slice, stream, nullptr, 0);
  rival.join();
}

void last_release() {
  for (int i = 0; i < 250; ++i) launch(slice, nullptr, nullptr, 10);
  check(cuDevicePrimaryCtxRelease(0));
  say("done");
  std::exit(EXIT_SUCCESS);
}

// The test ends each stall with a line of input.
void repeated_stalls() {
  for (int gate = 0, round = 1;; ++round) {
    launch(stuck, nullptr, &gate, round);
    std::thread keeper([&] {
      await_test();
      release(gate, round);
    });
    check(cuCtxSynchronize());
    keeper.join();
    await_test();
  }
}

}  // namespace

int main(int argc, char** argv) {
  expect(argc == 2);
  use_device();
  step = load_kernel("add", "step");
  slice = load_kernel("sleep", "slice");
  stuck = load_kernel("spin", "stuck");
  choose<Scenario>(argv[1], {{"deep_queues_stuck", deep_queues_stuck},
                             {"deep_queues_advancing", deep_queues_advancing},
                             {"many_kernels", many_kernels},
                             {"many_threads", many_threads},
                             {"churn", churn},
                             {"one_stream_two_threads", one_stream_two_threads},
                             {"last_release", last_release},
                             {"repeated_stalls", repeated_stalls}})();
  say("queued");
  check(cuCtxSynchronize());
  say("done");
}
