// Stands in for the shim inside a real interpreter, which loads it through ctypes.
#include <dlfcn.h>

#include <atomic>
#include <map>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "python/launch_site.hpp"

namespace {

using namespace cuhang::python;

// Each site is kept as its text: a line for each frame, innermost first, with tabs between the fields.
struct Sites {
  std::uint32_t operator()(std::uint32_t outer, const Frame& frame) {
    ++calls;
    if (full) return 0;
    const auto [place, added] =
        numbers.try_emplace(std::string(frame.file) + '\t' + std::string(frame.function) + '\t' +
                                std::to_string(frame.line) + '\t' + (frame.entry ? "1\n" : "0\n") + *texts.at(outer),
                            texts.size());
    if (added) texts.push_back(&place->first);
    return place->second;
  }

  std::string none;
  std::map<std::string, std::uint32_t> numbers;
  std::vector<const std::string*> texts{&none};
  int calls = 0;
  bool full = false;
};

const Interpreter& interpreter() {
  static const auto found = Interpreter::find([](const char* name) { return dlsym(RTLD_DEFAULT, name); });
  return found;
}

thread_local Sites sites;
thread_local SiteCache cache;

std::uint32_t count_frames(std::uint32_t outer, const Frame&) { return outer + 1; }

}  // namespace

extern "C" {

bool probe_known() { return interpreter().known(); }
const char* probe_site() { return sites.texts.at(cache.current(interpreter(), sites))->c_str(); }
int probe_take_intern_calls() { return std::exchange(sites.calls, 0); }
void probe_set_full(bool full) { sites.full = full; }
void probe_clear() { cache.clear(); }

int probe_depth_on_new_thread() {
  int depth = -1;
  std::thread([&] { depth = static_cast<int>(cache.current(interpreter(), count_frames)); }).join();
  return depth;
}

// Asks for its site until the process ends, as a daemon thread in a loop of launches would.
void probe_spin(std::atomic<int>* began) {
  for (SiteCache own;; own.clear()) {
    if (own.current(interpreter(), count_frames) != 0) *began = 1;
  }
}
}
