// One rank of a job: rank SCENARIO MEETING_FILE SIZE VARIABLE, where the variable holds its rank.
#include <dlfcn.h>
#include <fcntl.h>

#include <csignal>
#include <string>
#include <utility>
#include <vector>

#include "../../shim/api/cuhang.h"
#include "../programs/scenario.hpp"
#include "nccl.hpp"

namespace {

int rank = 0;
int size = 0;
UniqueId id{};
Communicator* world = nullptr;
CUstream stream = nullptr;

// The variable that NCCL is given does not hold the handle for as long as the group lasts.
void join() {
  Communicator* made = nullptr;
  expect(ncclGroupStart() == 0 && ncclCommInitRank(&made, size, id, rank) == 0);
  world = std::exchange(made, nullptr);
  expect(ncclGroupEnd() == 0);
}

void step(Communicator* communicator, size_t count = 1024) {
  expect(ncclAllReduce(nullptr, nullptr, count, nccl_float, nccl_sum, communicator, stream) == 0);
  check(cuStreamSynchronize(stream));
}

void join_and_train() {
  join();
  for (int i = 0; i < 9; ++i) step(world);
}

void wait_for_data() {
  say("waiting for data");
  for (;;) pause();
}

void healthy() {
  join_and_train();
  // A call that is refused counts for nothing.
  expect(rank != 0 || ncclAllReduce(nullptr, nullptr, 1, -1, nccl_sum, world, stream) == nccl_invalid_argument);
  expect(ncclGroupStart() == 0);
  expect(ncclSend(nullptr, 5, nccl_float, (rank + 1) % size, world, stream) == 0);
  expect(ncclRecv(nullptr, 5, nccl_float, (rank + size - 1) % size, world, stream) == 0);
  expect(ncclGroupEnd() == 0);
  Communicator* half = nullptr;
  expect(ncclCommSplit(world, rank % 2, 0, &half, nullptr) == 0);
  step(half);
  say("trained");
  await_test();
  expect(ncclCommDestroy(half) == 0 && ncclCommDestroy(world) == 0);
}

void missing() {
  join_and_train();
  rank == 1 ? wait_for_data() : step(world);
}

void looked_up() {
  void* library = dlopen("libnccl.so.2", RTLD_NOW);
  expect(reinterpret_cast<decltype(&ncclCommInitRank)>(dlsym(library, "ncclCommInitRank"))(&world, size, id, rank) ==
         0);
  auto* all_reduce = reinterpret_cast<decltype(&ncclAllReduce)>(dlsym(library, "ncclAllReduce"));
  if (rank == 1) wait_for_data();
  expect(all_reduce(nullptr, nullptr, 8, nccl_float, nccl_sum, world, stream) == 0);
  check(cuStreamSynchronize(stream));
}

void mismatch() {
  join_and_train();
  step(world, rank == 2 ? 2048 : 1024);
}

void killed() {
  join_and_train();
  if (rank == 1) raise(SIGKILL);
  step(world);
}

void exits_early() {
  join_and_train();
  if (rank != 1) step(world);
}

void teardown() {
  join_and_train();
  rank == 1 ? expect(ncclCommDestroy(world) == 0) : step(world);
}

void crossed() {
  join();
  expect(ncclSend(nullptr, 5, nccl_float, rank ^ 1, world, stream) == 0);
  expect(ncclRecv(nullptr, 5, nccl_float, rank ^ 1, world, stream) == 0);
  check(cuStreamSynchronize(stream));
}

void stuck_kernel() {
  CUfunction count_down = load_kernel("spin", "count_down");
  join_and_train();
  if (rank == 2) launch(count_down, stream);
  step(world);
}

// The host is hundreds of collectives ahead when the GPU comes to the one that rank 1 never makes.
void deep_queue() {
  join();
  for (int i = 0; i < (rank == 1 ? 300 : 900); ++i)
    expect(ncclAllReduce(nullptr, nullptr, 1 + i, nccl_float, nccl_sum, world, stream) == 0);
  check(cuStreamSynchronize(stream));
  wait_for_data();
}

void in_split() {
  join_and_train();
  Communicator* half = nullptr;
  expect(ncclCommSplit(world, rank % 2, 0, &half, nullptr) == 0);
  rank == 2 ? wait_for_data() : step(half);
  step(world);
}

void never_joins() { rank == 1 ? wait_for_data() : join(); }

void never_joins_in_background() {
  if (rank == 1) wait_for_data();
  int state = ncclCommInitRankConfig(&world, size, id, rank, &state);
  for (; state == nccl_in_progress; sleep_ms(1)) expect(ncclCommGetAsyncError(world, &state) == 0);
}

void never_finalizes() {
  join_and_train();
  if (rank == 1) wait_for_data();
  int state = ncclCommFinalize(world);
  for (; state == nccl_in_progress; sleep_ms(1)) expect(ncclCommGetAsyncError(world, &state) == 0);
}

void replayed() {
  join();
  step(world);
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  for (const size_t count : {16, 32}) expect(ncclAllReduce(nullptr, nullptr, count, nccl_float, 0, world, stream) == 0);
  check(cuStreamEndCapture(stream, &graph));
  check(cuGraphInstantiateWithFlags(&executable, graph, 0));
  for (int i = 0; i < (rank == 1 ? 3 : 4); ++i) check(cuGraphLaunch(executable, stream));
  check(cuStreamSynchronize(stream));
  wait_for_data();
}

// As in a server that brings its own all-reduce.
void own_kernel() {
  CUgraphExec decode = graph_of(load_kernel("spin", "cross_device_reduce"), stream);
  if (rank == 1) wait_for_data();
  check(cuGraphLaunch(decode, stream));
  check(cuStreamSynchronize(stream));
}

bool is_released(int round) {
  return access((id.path + std::string(".go") + std::to_string(round)).c_str(), F_OK) == 0;
}

// Twice, each time until the test makes a file.
void held_up(void (*pastime)()) {
  join_and_train();
  for (int round = 1; round <= 2; ++round) {
    while (rank == 1 && !is_released(round)) pastime();
    step(world);
  }
  say("done");
  await_test();
}

void nap_in_section() {
  const CuhangSection section(600);
  sleep_ms(50);
}

void write_checkpoint() {
  static const int file = open("checkpoint", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  static const std::vector<char> weights(1 << 20);
  expect(pwrite(file, weights.data(), weights.size(), 0) > 0);
  sleep_ms(5);
}

}  // namespace

int main(int count, char** arguments) {
  expect(count == 5);
  std::snprintf(id.path, sizeof id.path, "%s", arguments[2]);
  size = std::stoi(arguments[3]);
  rank = std::stoi(std::getenv(arguments[4]));
  const std::string_view name = arguments[1];
  if (name == "before_cuda" && rank == 1) wait_for_data();
  use_device();
  stream = make_stream();
  choose<Scenario>(name, {{"healthy", healthy},
                          {"missing", missing},
                          {"looked_up", looked_up},
                          {"mismatch", mismatch},
                          {"killed", killed},
                          {"exits_early", exits_early},
                          {"teardown", teardown},
                          {"crossed", crossed},
                          {"stuck_kernel", stuck_kernel},
                          {"deep_queue", deep_queue},
                          {"in_split", in_split},
                          {"before_cuda", join},
                          {"never_joins", never_joins},
                          {"never_joins_in_background", never_joins_in_background},
                          {"never_finalizes", never_finalizes},
                          {"replayed", replayed},
                          {"own_kernel", own_kernel},
                          {"checkpoints", [] { held_up(write_checkpoint); }},
                          {"naps_in_section", [] { held_up(nap_in_section); }},
                          {"naps", [] { held_up([] { sleep_ms(50); }); }}})();
}
