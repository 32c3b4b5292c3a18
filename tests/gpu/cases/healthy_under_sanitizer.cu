// compute-sanitizer reports every driver call that fails, so none of cuhang's own may.
// expect: none
#include "under_tool.cuh"

int main(int argc, char**) { return argc > 1 ? work() : compare_under("compute-sanitizer --error-exitcode 9"); }
