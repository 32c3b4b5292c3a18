// Host time for a launch, on each kind of stream.
#include "harness.cuh"

namespace bench {
namespace {

using Launch = std::function<void(int thread)>;

Launch on_own_streams(int threads) {
  return [streams = make_streams(threads)](int thread) { launch_empty(streams[thread].get()); };
}

Launch on_legacy_stream(int) {
  return [](int) { launch_empty(nullptr); };
}

Launch on_per_thread_streams(int) {
  return [](int) { launch_on_per_thread_default_stream(); };
}

void add_stream_kind(Rows& rows, const std::string& name, Launch (*prepare)(int threads)) {
  rows[name] = [prepare]() -> Sampler { return [launch = prepare(1)] { return host_time([&] { launch(0); }); }; };
  // All eight threads' launches together must fit the one queue of the legacy stream.
  rows[name + "_x8"] = [prepare]() -> Sampler {
    return [launch = prepare(8)] { return host_time_on_threads(8, 100, launch); };
  };
}

// Long runs with no sync show the costs that a tool defers, such as recycling its events or buffers.
Sampler sustained() {
  return [stream = make_stream()] { return host_time([&] { launch_empty(stream.get()); }, 4000, 1); };
}

}  // namespace

void add_launch_rows(Rows& rows) {
  add_stream_kind(rows, "own", on_own_streams);
  add_stream_kind(rows, "legacy", on_legacy_stream);
  add_stream_kind(rows, "per_thread", on_per_thread_streams);
  rows["sustained"] = sustained;
}

}  // namespace bench
