#include "hooks/handlers.hpp"

namespace cuhang::hooks {
namespace {

int introduce(Call& call, int result, void* out, bool of_library, const void* name) {
  if (result == 0) call.recorder().kernels.introduce(stored_at(out), of_library, static_cast<const char*>(name));
  return result;
}

}  // namespace

int find_function(Call& call, const Real& real, void* out, void* name) {
  return introduce(call, lock_device(call, real), out, false, name);
}

int find_kernel(Call& call, const Real& real, void* out, void* name) {
  return introduce(call, real(), out, true, name);
}

int load_kernel(Call& call, const Real& real, void* out, void* kernel) {
  return introduce(call, lock_device(call, real), out, false, call.recorder().kernels.introduced_name(kernel));
}

int unload(Call& call, const Real& real) {
  // Before, since another thread may be given the handles again before this call returns.
  call.recorder().kernels.distrust();
  const int result = lock_device(call, real);
  call.recorder().kernels.distrust();
  return result;
}

}  // namespace cuhang::hooks
