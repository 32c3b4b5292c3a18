// The peer: CUPTI activity tracing of kernels, copies, memsets and driver calls, which the driver loads through
// CUDA_INJECTION64_PATH. It only counts records, the least that any tracer must do with them. The count of kernels
// goes to the file that BENCH_CUPTI_PROOF names, as proof that tracing was on.
#include <cupti.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <vector>

namespace {

constexpr size_t buffer_bytes = 1 << 20;

struct Tracer {
  std::mutex mutex;
  std::vector<uint8_t*> spare_buffers;  // Reused, so that CUPTI is not charged for page faults.
  size_t kernels = 0;
};

// Never destroyed: CUPTI delivers buffers during exit.
Tracer& tracer = *new Tracer;

void write_proof() {
  const char* path = std::getenv("BENCH_CUPTI_PROOF");
  if (FILE* file = path ? std::fopen(path, "w") : nullptr) {
    std::fprintf(file, "%zu\n", tracer.kernels);
    std::fclose(file);
  }
}

void CUPTIAPI lend_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
  const std::lock_guard lock(tracer.mutex);
  if (tracer.spare_buffers.empty()) tracer.spare_buffers.push_back(new uint8_t[buffer_bytes]);
  *buffer = tracer.spare_buffers.back();
  tracer.spare_buffers.pop_back();
  *size = buffer_bytes;
  *most_records = 0;
}

void CUPTIAPI drain_buffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t used) {
  size_t kernels = 0;
  for (CUpti_Activity* record = nullptr; cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;) {
    kernels += record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  }
  const std::lock_guard lock(tracer.mutex);
  const bool first_kernels = tracer.kernels == 0 && kernels > 0;
  tracer.kernels += kernels;
  tracer.spare_buffers.push_back(buffer);
  if (first_kernels) write_proof();
}

void finish() {
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  const std::lock_guard lock(tracer.mutex);
  write_proof();
}

void require(CUptiResult result) {
  if (result == CUPTI_SUCCESS) return;
  const char* reason = "unknown error";
  cuptiGetResultString(result, &reason);
  std::fprintf(stderr, "cannot start CUPTI: %s\n", reason);
  std::_Exit(1);
}

}  // namespace

extern "C" int InitializeInjection() {
  require(cuptiActivityRegisterCallbacks(lend_buffer, drain_buffer));
  for (const auto kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET,
                          CUPTI_ACTIVITY_KIND_DRIVER}) {
    require(cuptiActivityEnable(kind));
  }
  std::atexit(finish);
  return 1;
}
