#pragma once

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>

namespace cuhang {

// A failure that the user is told of in these very words.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

[[noreturn]] inline void fail_with_errno(const std::string& what, int number = errno) {
  throw Error(what + ": " + std::strerror(number));
}

}  // namespace cuhang
