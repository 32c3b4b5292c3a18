// Stuck kernels about which there is more to tell than a name.
#include <array>

#include "scenario.hpp"

#if __has_include(<nvtx3/nvToolsExtCuda.h>)
#include <nvtx3/nvToolsExtCuda.h>
#endif

namespace {

// solve(int*, int, float, Table, double, unsigned long, short). The values change once the call has returned.
void scalars() {
  int* word = nullptr;
  int offset = -7;
  float rate = 0.25F;
  std::array<char, 256> table{};
  double tolerance = -1e-9;
  unsigned long count = 18'000'000'000'000'000'000UL;
  short shift = -3;
  void* parameters[] = {&word, &offset, &rate, &table, &tolerance, &count, &shift};
  CUfunction solve = load_kernel("spin,4,256,8,8,2", "_Z5solvePiif5Tabledms");
  for (int i = 0; i < 2; ++i, ++offset, rate *= 2) {
    check(cuLaunchKernel(solve, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr));
  }
}

// One of its 300 earlier launches takes at least 0.4 s.
void history() {
  CUfunction veteran = load_kernel("spin", "veteran");
  CUfunction newcomer = load_kernel("add", "newcomer");
  int gate = 0;
  for (int i = 0; i < 299; ++i) launch(veteran, nullptr, &gate, 0);
  launch(veteran, nullptr, &gate, 1);
  sleep_ms(400);
  release(gate);
  check(cuCtxSynchronize());
  launch(veteran);
  launch(newcomer);
}

void named() {
  const char* name = std::getenv("KERNEL_NAME");
  expect(name != nullptr);
  launch(load_kernel("spin", name));
}

#ifdef NVTX_VERSION
nvtxEventAttributes_t labelled(nvtxMessageType_t type, nvtxMessageValue_t message) {
  nvtxEventAttributes_t attributes{NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  attributes.messageType = type;
  attributes.message = message;
  return attributes;
}

void nvtx() {
  CUfunction inner = load_kernel("spin", "inner");
  CUfunction middle = load_kernel("add", "middle");
  CUfunction outside = load_kernel("add", "outside");
  CUstream stream = make_stream();
  nvtxNameCuStreamA(stream, "prefetch lane");
  nvtxDomainHandle_t own = nvtxDomainCreateA("trainer");
  nvtxDomainHandle_t library = nvtxDomainCreateA("NCCL");
  const auto layer = labelled(NVTX_MESSAGE_TYPE_REGISTERED, {.registered = nvtxDomainRegisterStringA(own, "layer 7")});
  const auto attention = labelled(NVTX_MESSAGE_TYPE_ASCII, {.ascii = "attention"});
  const auto internal = labelled(NVTX_MESSAGE_TYPE_ASCII, {.ascii = "internal"});

  nvtxRangePushA("epoch 3");
  nvtxDomainRangePushEx(own, &layer);
  nvtxRangePushEx(&attention);
  nvtxDomainRangePushEx(library, &internal);
  launch(inner, stream);
  nvtxDomainRangePop(library);
  nvtxRangePop();
  launch(middle, stream);
  nvtxDomainRangePop(own);
  nvtxRangePop();
  launch(outside, stream);
  nvtxRangePushA("waiting");
}
#else
void nvtx() { std::exit(77); }
#endif

}  // namespace

int main(int argc, char** argv) {
  expect(argc == 2);
  use_device();
  choose<Scenario>(argv[1], {{"scalars", scalars}, {"history", history}, {"named", named}, {"nvtx", nvtx}})();
  check(cuCtxSynchronize());
}
