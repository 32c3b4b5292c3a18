#include "hooks/handlers.hpp"
#include "record/errors.hpp"

namespace cuhang::hooks {
namespace {

int introduce(Call& call, int result, void* out, bool of_library, const void* name) {
  if (result == 0) call.recorder().kernels.introduce(stored_at(out), of_library, static_cast<const char*>(name));
  if (record::is_unfit_code(result) && name != nullptr) {
    record::put(call.entry().invocation.kernel, call.recorder().store.intern_kernel(static_cast<const char*>(name)));
  }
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
  record::put(call.entry().invocation.kernel, call.recorder().kernels.find(kernel).name);
  return introduce(call, lock_device(call, real), out, false, call.recorder().kernels.introduced_name(kernel));
}

int unload(Call& call, const Real& real) {
  // Before, since another thread may be given the handles again before this call returns.
  call.recorder().kernels.distrust();
  // The prober may be asking the driver about one of its kernels.
  call.thread().gates.close(gate::kernels);
  const int result = lock_device(call, real);
  call.thread().gates.release();
  call.recorder().kernels.distrust();
  return result;
}

}  // namespace cuhang::hooks
