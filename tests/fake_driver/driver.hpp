// What all of the fake driver's calls share. One mutex guards every piece of state, and is let go only to wait.
// Nothing is destroyed at exit, because the device's thread and the program's own may outlive `main`.
#pragma once

#include <cuda.h>

#include <functional>
#include <mutex>
#include <type_traits>

namespace cuhang::fake {

extern const int driver_version;

struct Failure {
  CUresult result;
};

inline void require(bool condition, CUresult otherwise) {
  if (!condition) throw Failure{otherwise};
}

// For what the real driver leaves undefined: no test may pass after it.
[[noreturn]] void undefined_use(const char* what);

std::mutex& state_mutex();
void wait_until(const std::function<bool()>& condition);
void wake_waiters();

void block_if_asked(const char* call);
bool initialized();

// The result that a test has chosen for this call, after writing to the error log; otherwise success.
CUresult fail_if_asked(const char* call);
void log_error(const char* call, CUresult result);

// Makes the call that a test names start late and return late.
class Delay {
 public:
  explicit Delay(const char* call);
  ~Delay();
  Delay(const Delay&) = delete;
  Delay& operator=(const Delay&) = delete;

 private:
  bool asked_;
};

// Runs the body of an exported call, which succeeds unless it returns a result or throws a Failure.
template <class Body>
CUresult serve(const Body& body, const char* call = __builtin_FUNCTION()) {
  block_if_asked(call);
  if (!initialized()) return CUDA_ERROR_NOT_INITIALIZED;
  if (const CUresult chosen = fail_if_asked(call); chosen != CUDA_SUCCESS) return chosen;
  const Delay delay(call);
  const std::lock_guard hold(state_mutex());
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return CUDA_SUCCESS;
    } else {
      return body();
    }
  } catch (const Failure& failure) {
    log_error(call, failure.result);
    return failure.result;
  }
}

template <class T>
T* host_pointer(CUdeviceptr address) {
  return reinterpret_cast<T*>(address);
}

}  // namespace cuhang::fake
