// Two processes take turns at one buffer, ordered by events that they share. Each waits for events that it never saw
// recorded, and the guest opens and closes the buffer in every round.
// expect: none
#include <sys/socket.h>
#include <sys/wait.h>

#include "spin.cuh"

constexpr int rounds = 100;
int peer;

__global__ void advance(int* value, int expected) {
  spin_until(value, -1, 0.001);
  *value = *value == expected ? expected + 1 : -2;
}

template <class T>
T exchange(const T& own) {
  T theirs;
  require(write(peer, &own, sizeof own) != sizeof own || recv(peer, &theirs, sizeof own, MSG_WAITALL) != sizeof own);
  return theirs;
}

struct Events {
  cudaEvent_t own, theirs;
  Events() {
    cudaIpcEventHandle_t handle;
    require(cudaEventCreateWithFlags(&own, cudaEventInterprocess | cudaEventDisableTiming));
    require(cudaIpcGetEventHandle(&handle, own));
    require(cudaIpcOpenEventHandle(&theirs, exchange(handle)));
  }
};

void take_turn(const Events& events, cudaStream_t stream, int* value, int turn) {
  require(cudaStreamWaitEvent(stream, events.theirs));
  advance<<<1, 1, 0, stream>>>(value, turn);
  require(cudaEventRecord(events.own, stream));
}

void be_guest() {
  const Events events;
  const auto handle = exchange(cudaIpcMemHandle_t{});
  cudaStream_t stream = own_stream();
  for (int round = 0; round < rounds; ++round) {
    void* value;
    require(cudaIpcOpenMemHandle(&value, handle, cudaIpcMemLazyEnablePeerAccess));
    exchange(round);
    take_turn(events, stream, static_cast<int*>(value), 2 * round + 1);
    exchange(round);
    require(cudaStreamSynchronize(stream));
    require(cudaIpcCloseMemHandle(value));
  }
  exchange(rounds);
}

void be_owner() {
  const Events events;
  int *value = device_words(), result = 0;
  cudaIpcMemHandle_t handle;
  require(cudaIpcGetMemHandle(&handle, value));
  exchange(handle);
  for (int round = 0; round < rounds; ++round) {
    take_turn(events, cudaStreamLegacy, value, 2 * round);
    exchange(round);
    exchange(round);
  }
  require(cudaEventSynchronize(events.theirs));
  require(cudaMemcpy(&result, value, sizeof result, cudaMemcpyDeviceToHost));
  exchange(rounds);
  require(result != 2 * rounds);
}

int main() {
  int ends[2], status = -1;
  require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
  const bool is_guest = fork() == 0;
  peer = ends[is_guest];
  close(ends[!is_guest]);
  if (is_guest) return be_guest(), 0;
  be_owner();
  wait(&status);
  return status != 0;
}
