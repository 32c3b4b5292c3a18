// The race of copy_race.cuh, with the copies on the legacy stream, where they lock the whole context.
// expect: none
#include "copy_race.cuh"

int main() {
  for (cudaStream_t launches : {blocking_stream(), cudaStreamPerThread, own_stream()}) race(launches, cudaStreamLegacy);
}
