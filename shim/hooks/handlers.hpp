// What the table's rows call. Each makes the real call once and returns its result.
#pragma once

#include <cstdint>

#include "hooks/call.hpp"

namespace cuhang::hooks {

// Pointers and handles arrive untyped, because the shim is built without CUDA's headers. `out` is where the real call
// stores a handle or an address.
inline void* stored_at(void* out) { return *static_cast<void**>(out); }

// context_calls.cpp
int initialise(Call& call, const Real& real);
int create_context(Call& call, const Real& real, void* out);
int destroy_context(Call& call, const Real& real, void* context);
int detach_context(Call& call, const Real& real, void* context);
int destroy_green_context(Call& call, const Real& real, void* green);
int retain_device(Call& call, const Real& real, int device);
int reset_device(Call& call, const Real& real, int device);
int release_device(Call& call, const Real& real, int device);
int sync_context(Call& call, const Real& real, void* handle);
int fence_context(Call& call, const Real& real);
int set_limit(Call& call, const Real& real);
int lock_device(Call& call, const Real& real);  // For a call that may wait for the device with the driver locked.

// A context is being ended from inside another call, as a signal handler does. No marker is touched ever again.
void give_up_markers();

// memory_calls.cpp
int allocate(Call& call, const Real& real, void* out, std::uint64_t bytes);
int allocate_rows(Call& call, const Real& real, void* out, void* pitch, std::uint64_t rows);
int allocate_in_stream(Call& call, const Real& real, void* out, std::uint64_t bytes, StreamName stream);
int allocate_physical(Call& call, const Real& real, void* out, std::uint64_t bytes, void* properties);
int free_and_wait(Call& call, const Real& real, void* address);
int free_later(Call& call, const Real& real, void* address);

// module_calls.cpp
int find_function(Call& call, const Real& real, void* out, void* name);
int find_kernel(Call& call, const Real& real, void* out, void* name);
int load_kernel(Call& call, const Real& real, void* out, void* kernel);
int unload(Call& call, const Real& real);

// stream_calls.cpp
int create_stream(Call& call, const Real& real, void* out);
int destroy_stream(Call& call, const Real& real, StreamName name);
int begin_capture(Call& call, const Real& real, StreamName name);
int end_capture(Call& call, const Real& real, StreamName name, void* out);
int sync_stream(Call& call, const Real& real, StreamName name);
int query_stream(Call& call, const Real& real, StreamName name);
int sync_event(Call& call, const Real& real, void* event);
int query_event(Call& call, const Real& real, void* event);
int forget_event(Call& call, const Real& real, void* event);

// queue_calls.cpp
int queue(Call& call, const Real& real, StreamName name);
int queue_or_wait(Call& call, const Real& real, StreamName name);
int queue_or_load(Call& call, const Real& real, StreamName name);
int queue_and_drain(Call& call, const Real& real, StreamName name);
int record_event(Call& call, const Real& real, void* event, StreamName name);
int wait_for_event(Call& call, const Real& real, StreamName name, void* event);

// Null if work given to the stream now would be captured and not run, or if the record cannot list it.
recorder::Stream* running_stream(Call& call, StreamName name);

// Makes the call for which running_stream gave null.
int capture(Call& call, const Real& real);

// launch_calls.cpp
struct Launch {
  record::Geometry geometry;
  StreamName stream;
};

int launch(Call& call, const Real& real, void* kernel, const Launch& launch, void* parameters, void* extra);
int launch_cooperative(Call& call, const Real& real, void* kernel, const Launch& launch, void* parameters);
int launch_configured(Call& call, const Real& real, void* kernel, void* config, StreamName defaults, void* parameters,
                      void* extra);
int launch_on_devices(Call& call, const Real& real, void* launches, unsigned count);
int launch_grid(Call& call, const Real& real, void* kernel, int width, int height, StreamName stream);

}  // namespace cuhang::hooks
