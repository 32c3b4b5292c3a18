// Waits for the GPU while dlopen holds its lock.
#include "program.hpp"

[[gnu::constructor]] static void wait_while_loading() { check(cuCtxSynchronize()); }
