#include "python/interpreter.hpp"

#include "python/code_deaths.hpp"

namespace cuhang::python {

Interpreter Interpreter::find(Lookup lookup) {
  Interpreter found;
  found.build_ = identify(OwnMemory{}, [lookup](const char* name) { return reinterpret_cast<Address>(lookup(name)); });
  if (found.build_.support != Support::supported) return found;

  // Of the ways to a thread's state, only this one answers while the thread has let go of the GIL.
  found.thread_state_ = reinterpret_cast<void* (*)()>(lookup("PyGILState_GetThisThreadState"));
  if (found.known()) code_deaths::watch(found.build_);
  return found;
}

}  // namespace cuhang::python
