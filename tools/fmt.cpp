// The body of fmt, for all of tools/. Debian has no archive of it, and as a header it would take two thirds of the time
// that each file needs to compile. The build keeps its inline functions, which is what the other files call.
#define FMT_HEADER_ONLY
#include <fmt/format.h>
