// No call ever blocks: the host polls an event, or with an argument the stream. Another stream keeps finishing work.
#include "program.hpp"

int main(int argc, char** /*argv*/) {
  use_device();
  CUfunction heartbeat = load_kernel("add", "heartbeat");
  CUstream stream = make_stream();
  CUstream other = make_stream();
  CUevent done = make_event();
  launch(load_kernel("spin", "take_lock"), stream);
  check(cuEventRecord(done, stream));
  for (int round = 0; (argc > 1 ? cuStreamQuery(stream) : cuEventQuery(done)) == CUDA_ERROR_NOT_READY; ++round) {
    if (round % 20 == 0) launch(heartbeat, other);
    sleep_ms(1);
  }
}
