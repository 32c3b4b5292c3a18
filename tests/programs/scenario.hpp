// For programs that hold several scenarios, of which the first argument names one.
#pragma once

#include <initializer_list>
#include <string_view>
#include <thread>

#include "program.hpp"

template <class Value>
struct Named {
  std::string_view name;
  Value value;
};

template <class Value>
Value choose(std::string_view name, std::initializer_list<Named<Value>> choices) {
  for (const Named<Value>& choice : choices) {
    if (choice.name == name) return choice.value;
  }
  std::fprintf(stderr, "nothing is named %.*s\n", static_cast<int>(name.size()), name.data());
  std::_Exit(EXIT_FAILURE);
}

using Scenario = void (*)();

// The thread starts in this one's context.
template <class Body>
std::thread in_thread(const Body& body) {
  CUcontext context = nullptr;
  check(cuCtxGetCurrent(&context));
  return std::thread([context, body] {
    check(cuCtxSetCurrent(context));
    body();
  });
}

inline CUstream stream_of_kind(std::string_view kind) {
  if (kind == "legacy") return CU_STREAM_LEGACY;
  if (kind == "per_thread") return CU_STREAM_PER_THREAD;
  return make_stream(
      choose<unsigned>(kind, {{"blocking", CU_STREAM_DEFAULT}, {"non_blocking", CU_STREAM_NON_BLOCKING}}));
}

inline CUdeviceptr device_word() {
  CUdeviceptr word = 0;
  check(cuMemAlloc(&word, sizeof(int)));
  return word;
}
