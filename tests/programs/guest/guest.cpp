// For the sanitizers and other preloads: threads, a forked child that exits in the ordinary way, and a stall.
// With an argument it then has the bug that a sanitizer is there to find.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "work.hpp"

namespace {

// No lock that a sanitizer can see orders the threads' labels.
void* count(void* sum) {
  work_label();
  usleep(50000);
  for (int round = 0; round < 10; ++round) *static_cast<int*>(sum) += work_count(5);
  return nullptr;
}

int count_in_threads() {
  pthread_t threads[4];
  int sums[4] = {};
  for (int i = 0; i < 4; ++i) pthread_create(&threads[i], nullptr, count, &sums[i]);
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
  return sums[0] + sums[1] + sums[2] + sums[3];
}

int status_of_child() {
  std::fflush(stdout);
  if (fork() == 0) std::exit(0);
  int status = -1;
  wait(&status);
  return status;
}

void* release(void* /*unused*/) {
  std::getchar();
  work_release();
  return nullptr;
}

void* scribble(void* word) {
  *static_cast<volatile int*>(word) = 1;
  return nullptr;
}

void race_past_the_end() {
  int* words = new int[1];
  pthread_t thread{};
  pthread_create(&thread, nullptr, scribble, words + 1);
  usleep(10000);
  scribble(words + 1);
  pthread_join(thread, nullptr);
}

}  // namespace

int main(int argc, char** /*argv*/) {
  std::printf("%d\n", count_in_threads());
  pthread_t releaser{};
  pthread_create(&releaser, nullptr, release, nullptr);
  work_wait();
  pthread_join(releaser, nullptr);
  std::printf("%d\n", count_in_threads());
  std::printf("%d\n", status_of_child());
  if (argc > 1) race_past_the_end(), _exit(0);
}
