// cudaFree waits for the whole device, and the service kernel is told to stop only afterwards.
// expect: implicit_sync serve
// shows: cudaFree
// shows-line: cudaFree
// shows-line: serve<<<
#include "spin.cuh"

__global__ void serve(int* stop) { spin_until(stop, 1); }

int main() {
  int *stop = mapped_word(), *scratch = device_words(16 << 20);
  serve<<<1, 1, 0, own_stream()>>>(stop);
  cudaFree(scratch);
  *stop = 1;
  return cudaDeviceSynchronize();
}
