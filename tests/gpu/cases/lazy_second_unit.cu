// A consumer is started before its producer, a template in another translation unit whose module is not loaded
// yet. The load waits for the consumer, whether the launch call blocks over it or returns.
// expect: lazy_load produce_batch
// sources: parts/producer.cu
// env: CUDA_MODULE_LOADING=LAZY
// shows: consume_batch
// shows-line: start_producer(producers
#include "parts/producer.cuh"
#include "spin.cuh"

__global__ void consume_batch(int* ready) { spin_until(ready, 1); }

int main() {
  die_in_two_minutes();
  int* ready = device_words();
  cudaStream_t consumers = own_stream(), producers = own_stream();
  consume_batch<<<2, 64, 0, consumers>>>(ready);
  usleep(200000);
  start_producer(producers, ready);
  return cudaStreamSynchronize(consumers);
}
