// One line for each way in which CUDA fails to start, with the likely remedy.
#pragma once

namespace cuhang::hooks {

// What cuInit returned. Only the first failure is told.
void note_initialisation(int result);

// A CUDA runtime has begun to look up the driver's functions.
void note_runtime_loading();

// At exit: a runtime that found the driver too old gives up without ever calling cuInit.
void tell_if_runtime_gave_up();

// The process is the child of one in which CUDA had started; or, with `false`, it is exiting.
void set_forked(bool forked);

// Passes on the result of a call that was not recorded.
int watch_for_fork(int result);

}  // namespace cuhang::hooks
