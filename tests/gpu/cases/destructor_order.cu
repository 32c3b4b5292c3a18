// Two singletons are destroyed after main returns, in the wrong order: the staging buffer is freed, which waits
// for the whole device, before the server has told its kernel to stop.
// expect: implicit_sync poll_requests
// shows: FreeHost
// shows-line: cudaFreeHost
// shows-line: poll_requests<<<
#include "spin.cuh"

__global__ void poll_requests(int* stop) { spin_until(stop, 1); }

struct Server {
  int* stop = mapped_word();
  void start() { poll_requests<<<1, 32, 0, own_stream()>>>(stop); }
  ~Server() { *stop = 1; }
};

struct StagingBuffer {
  void* bytes = nullptr;
  StagingBuffer() { require(cudaMallocHost(&bytes, 16 << 20)); }
  ~StagingBuffer() { cudaFreeHost(bytes); }
};

int main() {
  die_in_two_minutes();
  preload(poll_requests);  // CUDA's own exit handlers are now registered, so they run after both destructors.
  static Server server;
  static StagingBuffer staging;
  server.start();
  require(cudaGetLastError());
  usleep(200000);
}
