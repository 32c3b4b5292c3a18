// Usage: fake_locks CALL STREAM_KIND
// Makes that call wait for a kernel in a stream of that kind, and prints which other calls it then holds up.
#include <atomic>
#include <list>
#include <string>
#include <vector>

#include "device_waits.hpp"

namespace {

CUfunction add = nullptr;
CUstream busy = nullptr;

class Attempt {
 public:
  explicit Attempt(const Deferred& call) {
    thread_ = in_thread([this, call] {
      id_ = gettid();
      const CUresult result = call();
      expect(result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY);
      returned_ = true;
    });
  }
  ~Attempt() { thread_.join(); }

  // Decided by the thread's state and not by a delay: one that is only waiting for a processor is not asleep.
  [[nodiscard]] bool blocks() const {
    for (int naps = 0; naps < 10 && !returned_; sleep_ms(2)) naps = is_asleep() ? naps + 1 : 0;
    return !returned_;
  }

 private:
  [[nodiscard]] bool is_asleep() const {
    if (id_ == 0) return false;
    char state = 0;
    FILE* file = std::fopen(("/proc/self/task/" + std::to_string(id_) + "/stat").c_str(), "r");
    if (file == nullptr) return false;
    const bool asleep = std::fscanf(file, "%*d %*s %c", &state) == 1 && state == 'S';
    std::fclose(file);
    return asleep;
  }

  std::atomic<pid_t> id_ = 0;
  std::atomic<bool> returned_ = false;
  std::thread thread_;
};

CUresult overfill() {
  for (int i = 0; i < 1100; ++i) launch(add, busy);
  return CUDA_SUCCESS;
}

Deferred prepare(std::string_view call) {
  static int pageable = 0;
  const CUdeviceptr word = device_word();
  if (call == "cuMemcpyHtoD") return [word] { return cuMemcpyHtoD(word, &pageable, sizeof pageable); };
  if (call == "cuMemcpyDtoH") return [word] { return cuMemcpyDtoH(&pageable, word, sizeof pageable); };
  if (call == "cuMemcpyDtoHAsync") return [word] { return cuMemcpyDtoHAsync(&pageable, word, sizeof pageable, busy); };
  if (call == "cuLaunchKernel") return overfill;
  if (call == "cuStreamSynchronize") return [] { return cuStreamSynchronize(busy); };
  if (call == "cuCtxSynchronize") return [] { return cuCtxSynchronize(); };
  if (call == "cuModuleUnload") return unload_module();
  if (call != "cuEventSynchronize") return prepare_exclusive_wait(call);
  return [event = make_event()] {
    check(cuEventRecord(event, busy));
    return cuEventSynchronize(event);
  };
}

CUresult ask_questions(CUevent event) {
  CUstreamCaptureStatus status{};
  CUcontext context = nullptr;
  unsigned flags = 0;
  const char* name = nullptr;
  size_t offset = 0;
  check(cuStreamIsCapturing(busy, &status));
  check(cuStreamGetCtx(busy, &context));
  check(cuStreamGetFlags(busy, &flags));
  check(cuFuncGetName(&name, add));
  check(cuFuncGetParamInfo(add, 0, &offset, nullptr));
  return cuEventQuery(event);
}

// The writers come first, to show that they hold back no reader while they wait.
std::vector<std::pair<const char*, Deferred>> other_calls() {
  CUevent event = make_event();
  return {
      {"create_event", [made = CUevent()]() mutable { return cuEventCreate(&made, 0); }},
      {"destroy_stream", [doomed = make_stream()] { return cuStreamDestroy(doomed); }},
      {"legacy_stream", [event] { return cuEventRecord(event, CU_STREAM_LEGACY); }},
      {"other_stream", [other = make_stream()] { return try_launch(add, other); }},
      {"same_stream", [event] { return cuEventRecord(event, busy); }},
      {"query_stream", [] { return cuStreamQuery(busy); }},
      {"questions", [event] { return ask_questions(event); }},
  };
}

}  // namespace

int main(int argc, char** argv) {
  expect(argc == 3);
  use_device();
  add = load_kernel("add", "add");
  busy = stream_of_kind(argv[2]);
  CUfunction spin = load_kernel("spin", "spin");
  const Deferred waiting_call = prepare(argv[1]);
  const auto calls = other_calls();
  int gate = 0;
  std::list<Attempt> attempts;
  launch(spin, busy, &gate);
  expect(attempts.emplace_back(waiting_call).blocks());
  for (const auto& [name, call] : calls) {
    if (attempts.emplace_back(call).blocks()) say(name);
  }
  release(gate);
}
