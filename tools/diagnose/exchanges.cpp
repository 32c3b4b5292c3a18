#include "diagnose/exchanges.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnose/rules.hpp"
#include "dump/lookup.hpp"
#include "dump/quantities.hpp"

namespace cuhang::diagnose {
namespace {

using dump::Action;
using dump::Communicator;
using dump::Exchange;

constexpr const char* see_the_job =
    "One rank cannot tell who is late. For the whole job's verdict, run cuhang show on the folder that holds every "
    "rank's dump.";

std::string seat_text(const Communicator& communicator) {
  if (!communicator.rank || !communicator.size) return communicator_name(communicator);
  return fmt::format("{}, where this is rank {} of {}", communicator_name(communicator), *communicator.rank,
                     *communicator.size);
}

Finding unfinished_exchange(const Communicator& communicator, const Exchange& exchange, const Root* root) {
  const std::string peer =
      exchange.peer ? fmt::format(" {} rank {}", exchange.operation == "Send" ? "to" : "from", *exchange.peer) : "";
  const std::string payload = payload_text(exchange);
  return {
      dump::Kind::collective_stuck, exchange_name(exchange),
      fmt::format("{}{}{} is not {} on {}.", exchange_name(exchange), peer, payload.empty() ? "" : " (" + payload + ")",
                  root != nullptr ? "finishing" : "returning", seat_text(communicator)),
      see_the_job, root};
}

// NCCL connects to a peer when it first needs to, and waits for it on the host.
Found blocked_on_host(const dump::Dump& dump, const dump::Thread& thread) {
  for (const Communicator& communicator : dump.communicators) {
    for (const Exchange& exchange : communicator.exchanges) {
      if (!exchange.finished && !exchange.position && exchange.thread == thread.id)
        return unfinished_exchange(communicator, exchange, nullptr);
    }
  }
  for (const Communicator& communicator : dump.communicators) {
    if (!is_changing(communicator) || communicator.thread != thread.id) continue;
    return Finding{dump::Kind::collective_stuck, change_name(communicator),
                   fmt::format("{} is not returning on {}.", change_name(communicator), seat_text(communicator)),
                   see_the_job};
  }
  return std::nullopt;
}

}  // namespace

// NCCL surrounds its kernel with event records and waits, any of which may be the operation that is noted.
bool carries(const Root& root, const Exchange& exchange) {
  if (exchange.finished || !exchange.position || exchange.position->stream != root.stream->id) return false;
  if (root.candidates.empty() || exchange.position->sequence < root.candidates.front().sequence) return false;
  if (exchange.position->sequence <= root.candidates.back().sequence) return true;
  int kernels = 0;
  for (const dump::Operation& operation : dump::unfinished(*root.stream)) {
    if (operation.sequence > exchange.position->sequence) break;
    const bool is_event =
        operation.action == Action::event_record || (operation.action == Action::event_wait && operation.waits_for);
    if (!is_event && (!operation.name.starts_with("nccl") || ++kernels > 1)) return false;
  }
  return root.candidates.back().action == Action::kernel;
}

std::string exchange_name(const Exchange& exchange) {
  return fmt::format("{} #{}", exchange.operation, exchange.sequence);
}

std::string payload_text(const Exchange& exchange) {
  if (exchange.type.empty()) return "";
  return fmt::format("{} x {}{}{}{}", dump::count_text(exchange.count), exchange.type,
                     exchange.reduction.empty() ? "" : ", ", exchange.reduction,
                     exchange.root ? fmt::format(", root {}", *exchange.root) : "");
}

std::string communicator_name(const Communicator& communicator) {
  return communicator.id.empty() ? "a new communicator" : "communicator " + communicator.id;
}

std::string change_name(const Communicator& communicator) {
  if (!communicator.call.empty()) return communicator.call;
  return communicator.membership == dump::Membership::joining ? "set-up" : "teardown";
}

Found exchange_stuck(const Evidence& evidence) {
  const auto& [dump, stall, all_roots] = evidence;
  const Root* root = find_root(stall, [](const Root& each) { return each.exchange != nullptr; });
  if (root != nullptr) return unfinished_exchange(*root->communicator, *root->exchange, root);
  return stall.call != nullptr ? blocked_on_host(dump, *stall.thread) : std::nullopt;
}

}  // namespace cuhang::diagnose
