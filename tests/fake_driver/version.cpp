// The one file that is compiled separately for the current driver and for the old one.
#include "driver.hpp"

const int cuhang::fake::driver_version = FAKE_DRIVER_VERSION;
