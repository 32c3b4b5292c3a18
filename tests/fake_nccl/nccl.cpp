#include "nccl.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <atomic>
#include <string>
#include <vector>

#include "../programs/program.hpp"

namespace {

constexpr int most_ranks = 8;

struct Meeting {
  int joined;
  int finalized;
  int on_host;
  int colors[most_ranks];
  int collectives[1021];
  int messages[most_ranks][most_ranks];
};

struct Launch {
  CUfunction kernel;
  CUstream stream;
  int* word;
  int value;
};

thread_local int group_depth = 0;
thread_local std::vector<Launch> grouped;

}  // namespace

struct Communicator {
  std::string path;
  int size;
  int rank;
  Meeting* meeting;
  int splits = 0;
  bool finalizing = false;
  CUfunction meet = load_kernel("meet", "ncclDevKernel_Generic");
  CUfunction arrive = load_kernel("add", "ncclDevKernel_SendRecv");

  [[nodiscard]] bool is_ready() const {
    return std::atomic_ref(finalizing ? meeting->finalized : meeting->joined) >= size;
  }

  void meet_on_host() const {
    const std::atomic_ref arrived(meeting->on_host);
    for (const int all = (arrived++ / size + 1) * size; arrived < all;) sleep_ms(2);
  }
};

namespace {

Communicator* join(const std::string& path, int size, int rank, bool blocks) {
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  expect(ftruncate(file, sizeof(Meeting)) == 0);
  void* shared = mmap(nullptr, sizeof(Meeting), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  auto* communicator = new Communicator{path, size, rank, static_cast<Meeting*>(shared)};
  ++std::atomic_ref(communicator->meeting->joined);
  while (blocks && !communicator->is_ready()) sleep_ms(2);
  return communicator;
}

// As NCCL does, through its own exports, and with an event after the kernel.
int queue(const Launch& work) {
  ncclGroupStart();
  grouped.push_back(work);
  return ncclGroupEnd();
}

}  // namespace

extern "C" {

int ncclCommInitRank(Communicator** out, int size, UniqueId id, int rank) {
  *out = join(id.path, size, rank, true);
  return 0;
}

int ncclCommInitRankConfig(Communicator** out, int size, UniqueId id, int rank, void* config) {
  *out = join(id.path, size, rank, config == nullptr);
  return config == nullptr ? 0 : nccl_in_progress;
}

int ncclCommSplit(Communicator* parent, int color, int /*key*/, Communicator** out, void* /*config*/) {
  parent->meeting->colors[parent->rank] = color;
  parent->meet_on_host();
  int size = 0;
  int rank = 0;
  for (int other = 0; other < parent->size; ++other) {
    if (other == parent->rank) rank = size;
    if (parent->meeting->colors[other] == color) ++size;
  }
  parent->meet_on_host();
  *out = join(parent->path + "-" + std::to_string(++parent->splits) + "-" + std::to_string(color), size, rank, true);
  return 0;
}

int ncclCommFinalize(Communicator* communicator) {
  communicator->finalizing = true;
  ++std::atomic_ref(communicator->meeting->finalized);
  return nccl_in_progress;
}

int ncclCommDestroy(Communicator* communicator) {
  communicator->meet_on_host();
  delete communicator;
  return 0;
}

int ncclCommGetAsyncError(Communicator* communicator, int* state) {
  *state = communicator->is_ready() ? 0 : nccl_in_progress;
  return 0;
}

int ncclCommCount(Communicator* communicator, int* size) {
  *size = communicator->size;
  return 0;
}

int ncclCommUserRank(Communicator* communicator, int* rank) {
  *rank = communicator->rank;
  return 0;
}

int ncclGroupStart() {
  ++group_depth;
  return 0;
}

int ncclGroupEnd() {
  if (--group_depth != 0) return 0;
  static CUevent done = make_event();
  for (const Launch& work : grouped) {
    launch(work.kernel, work.stream, work.word, work.value);
    check(cuEventRecord(done, work.stream));
  }
  grouped.clear();
  return 0;
}

int ncclAllReduce(const void* /*from*/, void* /*to*/, size_t count, int type, int reduction, Communicator* communicator,
                  CUstream stream) {
  if (type < 0) return nccl_invalid_argument;
  auto& words = communicator->meeting->collectives;
  int* word = &words[(count * 16 + type + size_t{256} * reduction) % std::size(words)];
  return queue({communicator->meet, stream, word, communicator->size});
}

// The members of a group run side by side, so a send in one holds nothing up.
int ncclSend(const void* /*from*/, size_t /*count*/, int /*type*/, int peer, Communicator* communicator,
             CUstream stream) {
  int* word = &communicator->meeting->messages[communicator->rank][peer];
  return queue(group_depth == 0 ? Launch{communicator->meet, stream, word, 2}
                                : Launch{communicator->arrive, stream, word, 1});
}

int ncclRecv(void* /*to*/, size_t /*count*/, int /*type*/, int peer, Communicator* communicator, CUstream stream) {
  return queue({communicator->meet, stream, &communicator->meeting->messages[peer][communicator->rank], 2});
}

}  // extern "C"
