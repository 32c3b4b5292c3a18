// A service kernel runs throughout while other work finishes beside it and nobody waits for it.
#include "program.hpp"

int main() {
  use_device();
  CUfunction request = load_kernel("add", "request");
  CUstream requests = make_stream();
  int stop = 0;
  int served = 0;
  launch(load_kernel("spin", "serve"), make_stream(), &stop);
  for (int i = 0; i < 50; ++i, sleep_ms(50)) {
    launch(request, requests, &served);
    check(cuStreamSynchronize(requests));
  }
  release(stop);
  check(cuCtxSynchronize());
  std::printf("%d\n", served);
}
