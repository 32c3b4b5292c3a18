// A stand-in for NCCL on top of the fake driver. Ranks meet in a file whose path is the unique id.
// A collective finishes once every rank has reached one with the same terms, and a send once its receive has started.
#pragma once

#include <cuda.h>

#include <cstddef>

struct Communicator;

struct UniqueId {
  char path[128];
};

inline constexpr int nccl_invalid_argument = 4;
inline constexpr int nccl_in_progress = 7;
inline constexpr int nccl_float = 7;
inline constexpr int nccl_sum = 0;

extern "C" {

// With any `config`, the communicator does not block.
int ncclCommInitRank(Communicator** out, int size, UniqueId id, int rank);
int ncclCommInitRankConfig(Communicator** out, int size, UniqueId id, int rank, void* config);
int ncclCommSplit(Communicator* parent, int color, int key, Communicator** out, void* config);
int ncclCommFinalize(Communicator* communicator);  // Ends in the background, once every rank has called it.
int ncclCommDestroy(Communicator* communicator);   // Waits for every rank.
int ncclCommGetAsyncError(Communicator* communicator, int* state);
int ncclCommCount(Communicator* communicator, int* size);
int ncclCommUserRank(Communicator* communicator, int* rank);
int ncclGroupStart();
int ncclGroupEnd();
int ncclAllReduce(const void* from, void* to, size_t count, int type, int reduction, Communicator* communicator,
                  CUstream stream);
int ncclSend(const void* from, size_t count, int type, int peer, Communicator* communicator, CUstream stream);
int ncclRecv(void* to, size_t count, int type, int peer, Communicator* communicator, CUstream stream);

}  // extern "C"
