// Host time for calls other than launches.
#include "harness.cuh"

namespace bench {
namespace {

constexpr size_t bytes = 1024;

struct Fixture {
  Stream stream = make_stream();
  Stream other_stream = make_stream();
  Event event = make_event();
  Memory host = pinned_memory(bytes);
  Memory device = device_memory(bytes);  // Also keeps the driver from unmapping its block at each free.
};

template <class Call>
auto timed(Call call, int calls = batch_size) {
  return [=]() -> Sampler {
    const Fixture fixture;
    launch_empty(fixture.other_stream.get());
    check(cudaEventRecord(fixture.event.get(), fixture.other_stream.get()));
    drain();
    return [=] { return host_time([&] { call(fixture); }, calls); };
  };
}

void copy(const Fixture& f) {
  cudaMemcpyAsync(f.device.get(), f.host.get(), bytes, cudaMemcpyHostToDevice, f.stream.get());
}

void fill(const Fixture& f) { cudaMemsetAsync(f.device.get(), 0, bytes, f.stream.get()); }
void record_event(const Fixture& f) { cudaEventRecord(f.event.get(), f.stream.get()); }
void wait_event(const Fixture& f) { cudaStreamWaitEvent(f.stream.get(), f.event.get()); }
void sync_stream(const Fixture& f) { cudaStreamSynchronize(f.stream.get()); }
void query_event(const Fixture& f) { cudaEventQuery(f.event.get()); }
void query_stream(const Fixture& f) { cudaStreamQuery(f.other_stream.get()); }
void allocate_and_free(const Fixture&) { device_memory(bytes); }

void launch_and_sync(const Fixture& f) {
  launch_empty(f.stream.get());
  sync_stream(f);
}

void allocate_and_free_async(const Fixture& f) {
  void* memory = nullptr;
  cudaMallocAsync(&memory, bytes, f.stream.get());
  cudaFreeAsync(memory, f.stream.get());
}

void get_device(const Fixture&) {
  int device;
  cudaGetDevice(&device);
}

// By default a pool gives its memory back at each sync, and every batch would pay to map it again.
Sampler pooled_allocation() {
  cudaMemPool_t pool;
  unsigned long long keep = 1ULL << 30;
  check(cudaDeviceGetDefaultMemPool(&pool, 0));
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
  return timed(allocate_and_free_async)();
}

struct Graph {
  Stream stream;
  std::shared_ptr<CUgraph_st> captured;
  std::shared_ptr<CUgraphExec_st> replay;
};

Graph make_graph(int kernels) {
  const Stream stream = make_stream();
  cudaGraph_t graph;
  cudaGraphExec_t instance;
  check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  for (int i = 0; i < kernels; ++i) launch_empty(stream.get());
  check(cudaStreamEndCapture(stream.get(), &graph));
  check(cudaGraphInstantiateWithFlags(&instance, graph, 0));
  return {stream, {graph, cudaGraphDestroy}, {instance, cudaGraphExecDestroy}};
}

Sampler graph_launch(int kernels, int launches) {
  return [graph = make_graph(kernels), launches] {
    return host_time([&] { cudaGraphLaunch(graph.replay.get(), graph.stream.get()); }, launches);
  };
}

Sampler graph_update() {
  return [graph = make_graph(1000)] {
    cudaGraphExecUpdateResultInfo outcome;
    return host_time([&] { check(cudaGraphExecUpdate(graph.replay.get(), graph.captured.get(), &outcome)); }, 3);
  };
}

}  // namespace

void add_call_rows(Rows& rows) {
  rows["copy"] = timed(copy);
  rows["memset"] = timed(fill);
  rows["event_record"] = timed(record_event);
  rows["wait_event"] = timed(wait_event);
  rows["stream_sync"] = timed(sync_stream);
  rows["launch_and_sync"] = timed(launch_and_sync, 50);
  rows["malloc_free"] = timed(allocate_and_free, 50);
  rows["malloc_async"] = pooled_allocation;
  rows["graph_launch"] = [] { return graph_launch(8, 50); };
  rows["graph_launch_1000"] = [] { return graph_launch(1000, 3); };
  rows["graph_update_1000"] = graph_update;
  rows["event_query"] = timed(query_event);
  rows["stream_query"] = timed(query_stream);
  rows["get_device"] = timed(get_device, 2000);
}

}  // namespace bench
