// The second translation unit of lazy_second_unit.cu.
#include "producer.cuh"

template <class Word>
__global__ void produce_batch(Word* ready) {
  atomicExch(ready, 1);
}

void start_producer(cudaStream_t stream, int* ready) { produce_batch<<<1, 1, 0, stream>>>(ready); }
