// A process's collectives, sends and receives, as far as its own dump tells of them.
#pragma once

#include <string>

#include "dump/dump.hpp"

namespace cuhang::diagnose {

struct Root;

// Whether the head of that stream is, or may be, the operation that carries the exchange out.
bool carries(const Root& root, const dump::Exchange& exchange);

// "AllReduce #12", "Recv #3".
std::string exchange_name(const dump::Exchange& exchange);

// "1,024 x float32, sum".
std::string payload_text(const dump::Exchange& exchange);

// "communicator 3fa9c1d2".
std::string communicator_name(const dump::Communicator& communicator);

// Whether the call that makes or ends it is under way.
inline bool is_changing(const dump::Communicator& communicator) {
  return communicator.membership == dump::Membership::joining || communicator.membership == dump::Membership::leaving;
}

// That call, or words for it.
std::string change_name(const dump::Communicator& communicator);

}  // namespace cuhang::diagnose
