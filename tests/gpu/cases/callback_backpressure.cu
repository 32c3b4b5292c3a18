// A stream callback hands each frame to a queue of four slots, which is drained only after all eight frames are
// done. Four callbacks return and the fifth does not. The host waits for an event on another stream.
// expect: host_callback hand_over
// not: decode_frame summarise
// shows-line: cudaEventSynchronize
#include <semaphore>

#include "spin.cuh"

using Slots = std::counting_semaphore<4>;

__global__ void decode_frame(int* frames, int index) { frames[index] = index; }
__global__ void summarise(int* frames) { frames[8] = frames[0] + frames[7]; }

void hand_over(cudaStream_t, cudaError_t, void* slots) { static_cast<Slots*>(slots)->acquire(); }

int main() {
  die_in_two_minutes();
  int* frames = device_words();
  cudaStream_t decoder = own_stream(), statistics = own_stream();
  cudaEvent_t decoded, summarised;
  Slots slots(4);
  require(cudaEventCreateWithFlags(&decoded, cudaEventDisableTiming));
  require(cudaEventCreateWithFlags(&summarised, cudaEventBlockingSync));
  summarise<<<1, 1, 0, statistics>>>(frames);
  require(cudaStreamSynchronize(statistics));
  for (int index = 0; index < 8; ++index) {
    decode_frame<<<1, 1, 0, decoder>>>(frames, index);
    require(cudaStreamAddCallback(decoder, hand_over, &slots, 0));
  }
  require(cudaEventRecord(decoded, decoder));
  require(cudaStreamWaitEvent(statistics, decoded));
  summarise<<<1, 1, 0, statistics>>>(frames);
  require(cudaEventRecord(summarised, statistics));
  require(cudaEventSynchronize(summarised));
  slots.release(4);
}
