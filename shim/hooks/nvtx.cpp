// NVTX ranges and stream names. NVTX is compiled into each of its users, and has one way in: it loads the library that
// an environment variable names. Unless a profiler has set that, getenv.cpp answers with this library.
#include <cstring>

#include "hooks/loader.hpp"
#include "hooks/session.hpp"
#include "recorder/no_fork.hpp"

namespace cuhang::hooks {
namespace {

constexpr int untracked = -2;  // What a push or pop returns when no tool listens.

enum Module { core = 1, driver = 2, runtime = 4, domains = 5 };
enum MessageType { ascii = 1, registered = 3 };

struct Attributes {
  std::array<std::uint32_t, 8> before;
  std::int32_t message_type;
  const char* message;  // A registered string's handle is its text.
};

struct Callbacks {
  std::size_t size;
  int (*get_table)(int module, void**** table, unsigned* size);
};

const char shown_domain = 0;
const char hidden_domain = 0;

int push(const char* label) {
  if (recorder::Thread* thread = this_thread()) thread->push_range(label != nullptr ? label : "?");
  return untracked;
}

int pop() {
  if (known_thread != nullptr) known_thread->pop_range();
  return untracked;
}

int push_wide(const wchar_t* /*label*/) { return push(nullptr); }

int push_attributes(const Attributes* attributes) {
  const bool has_text =
      attributes != nullptr && (attributes->message_type == ascii || attributes->message_type == registered);
  return push(has_text ? attributes->message : nullptr);
}

int push_in_domain(const void* domain, const Attributes* attributes) {
  return domain == &hidden_domain ? untracked : push_attributes(attributes);
}
int pop_in_domain(const void* domain) { return domain == &hidden_domain ? untracked : pop(); }

// The ranges that libraries put around their own calls say nothing that the stack does not.
const void* create_domain(const char* name) {
  if (name == nullptr) return &shown_domain;
  // Given any domain, XLA takes it that a profiler is attached, and builds a description of every operation.
  if (std::strcmp(name, "TSL") == 0) return nullptr;
  for (const char* library : {"CCCL", "NCCL", "NVSHMEM", "cuBLAS", "cuDNN", "cuFFT", "cuSOLVER", "cuSPARSE"}) {
    if (strncasecmp(name, library, std::strlen(library)) == 0) return &hidden_domain;
  }
  return &shown_domain;
}

// Its handle has to stay good for ever. Each text is kept once, and only so many.
const char* register_string(const void* domain, const char* text) {
  constexpr std::size_t most_bytes = std::size_t{1} << 20;
  static constinit recorder::Immortal<recorder::HandleMap<const char*>> kept;
  static constinit std::atomic<std::size_t> bytes{0};
  if (domain == &hidden_domain || text == nullptr) return nullptr;
  const std::size_t length = strnlen(text, recorder::Thread::longest_label);
  const std::uint64_t key = recorder::hash_into(1, std::as_bytes(std::span(text, length))) | 1;
  const recorder::NoFork no_fork;
  if (const char* known = kept.value.find(key)) return known;
  if (bytes.fetch_add(length + 64) > most_bytes) return "?";
  const char* copy = recorder::copy_text(text, length);
  kept.value.set(key, copy);
  return copy;
}

void name_stream(void* handle, const char* name) {
  recorder::Thread* thread = this_thread();
  if (thread == nullptr || name == nullptr) return;
  if (handle == nullptr) handle = reinterpret_cast<void*>(recorder::gpu::legacy_stream);
  // Without cuhang the handle would not be looked at, so it need not be valid.
  if (!thread->recorder.streams.exists(handle) ||
      (thread->gates.closed(gate::handles) && recorder::gpu::is_capturing(handle)))
    return;
  if (recorder::Stream* stream = thread->stream(handle))
    record::store(stream->shared->name, thread->recorder.store.intern_text(name));
}

template <class Function>
void install(const Callbacks& callbacks, Module module, unsigned index, Function* function) {
  void*** table = nullptr;
  unsigned last = 0;
  if (callbacks.get_table(module, &table, &last) != 0 && index <= last && table[index] != nullptr)
    *table[index] = reinterpret_cast<void*>(function);
}

}  // namespace

CUHANG_EXPORT int InitializeInjectionNvtx2(const void* (*get_export_table)(std::uint32_t)) {
  const auto* callbacks = static_cast<const Callbacks*>(get_export_table(1));
  if (callbacks == nullptr) return 0;
  install(*callbacks, core, 8, push_attributes);
  install(*callbacks, core, 9, push);
  install(*callbacks, core, 10, push_wide);
  install(*callbacks, core, 11, pop);
  install(*callbacks, domains, 4, push_in_domain);
  install(*callbacks, domains, 5, pop_in_domain);
  install(*callbacks, domains, 10, register_string);
  install(*callbacks, domains, 12, create_domain);
  install(*callbacks, driver, 5, name_stream);
  install(*callbacks, runtime, 3, name_stream);
  return 1;
}

// Declines. Were it missing, the failed look-up would leave an error for the program's next dlerror.
CUHANG_EXPORT int InitializeInjectionNvtxExtension(const void* /*module*/) { return 0; }

}  // namespace cuhang::hooks
