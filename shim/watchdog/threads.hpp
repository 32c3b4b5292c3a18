#pragma once

#include <pthread.h>

#include <atomic>
#include <csignal>

namespace cuhang::watchdog {

// How many have been started in this process. None of them ever ends.
inline constinit std::atomic<unsigned> own_threads{0};

// With every signal blocked, so that the program's handlers never run on it. A size of zero is the default.
inline bool start_thread(const char* name, void* (*body)(void*), void* argument, std::size_t stack_size = 0) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (stack_size != 0) pthread_attr_setstacksize(&attributes, stack_size);
  const bool started = pthread_create(&thread, &attributes, body, argument) == 0;
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!started) return false;
  ++own_threads;
  pthread_setname_np(thread, name);
  pthread_detach(thread);
  return true;
}

}  // namespace cuhang::watchdog
