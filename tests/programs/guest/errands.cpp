// A plug-in whose constructor and destructor do what the program that loads it says.
extern "C" void (*in_constructor)();
extern "C" void (*in_destructor)();

namespace {

[[gnu::constructor]] void on_load() { in_constructor(); }
[[gnu::destructor]] void on_unload() { in_destructor(); }

}  // namespace
