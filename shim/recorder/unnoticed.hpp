// For cuhang's own system calls on a thread of the program: they leave errno as it was, and are no cancellation points.
#pragma once

#include <pthread.h>

#include <cerrno>

namespace cuhang::recorder {

class Unnoticed {
 public:
  Unnoticed() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_); }
  ~Unnoticed() {
    pthread_setcancelstate(cancel_state_, &cancel_state_);
    errno = errno_;
  }
  Unnoticed(const Unnoticed&) = delete;
  Unnoticed& operator=(const Unnoticed&) = delete;

 private:
  int errno_ = errno;
  int cancel_state_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace cuhang::recorder
