// Handlers for the rows of nccl.table.
#pragma once

#include "hooks/call.hpp"

namespace cuhang::hooks {

using record::Pattern;

namespace nccl {

inline constexpr int in_progress = 7;
inline constexpr int no_color = -1;
inline constexpr std::size_t id_bytes = 128;

int join(Call& call, const Real& real, void* out, int size, int rank, const void* ids, int id_count);
int join_all(Call& call, const Real& real, void* out, int size, void* devices);
int split(Call& call, const Real& real, void* parent, int color, void* out);
int shrink(Call& call, const Real& real, void* parent, void* excluded, int count, void* out);
int leave(Call& call, const Real& real, void* communicator, bool handle_stays);
int begin_group(Call& call, const Real& real);
int end_group(Call& call, const Real& real, bool launches);
int exchange(Call& call, const Real& real, Pattern pattern, std::uint64_t count, int type, int reduction, int partner,
             void* communicator, StreamName name);

// The result of ncclCommGetAsyncError, which has stored the communicator's state.
int note_progress(int result, void* communicator, void* state);

}  // namespace nccl
}  // namespace cuhang::hooks
