#include "cli/relay.hpp"

#include <algorithm>

#include "dump/error.hpp"
#include "dump/json.hpp"
#include "dump/owners.hpp"

namespace cuhang::cli {
namespace {

using record::load;
using record::store;

constexpr record::Nanoseconds patience_with_start = 3 * record::second;
constexpr record::Nanoseconds patience_with_dump = 25 * record::second;
constexpr record::Nanoseconds patience_with_piece = 2 * record::second;
constexpr record::Nanoseconds step = 50 * record::microsecond;

std::uint64_t mark(std::uint32_t request, std::size_t bytes) { return std::uint64_t{request} << 32 | bytes; }

std::optional<std::string> receive(record::Relay& relay, std::uint32_t request) {
  const auto has_begun = [&] { return load(relay.sent) >> 32 == request || load(relay.asked) != request; };
  if (!record::wait_until(has_begun, patience_with_dump)) return std::nullopt;
  const std::size_t size = load(relay.size);
  std::string text;
  while (text.size() < size && size <= dump::largest_dump) {
    const std::size_t count = std::min(size - text.size(), relay.piece.size());
    const std::uint64_t next = mark(request, text.size() + count);
    if (!record::wait_until([&] { return load(relay.sent) == next; }, patience_with_piece, step)) return std::nullopt;
    text.append(relay.piece.data(), count);
    store(relay.received, next);
  }
  return text;
}

// The process chose every byte, and the visitor, who may be root, names a file after these times.
bool has_plain_times(const dump::Dump& dump) {
  const auto is_plain = [](const std::string& time) {
    return time.find('T') != std::string::npos && time.find_first_not_of("0123456789-:.TZ") == std::string::npos;
  };
  return is_plain(dump.taken) && is_plain(dump.process.record_began);
}

}  // namespace

std::size_t threads_out_of_reach(const dump::Dump& dump) {
  return std::ranges::count_if(dump.threads, [](const dump::Thread& thread) {
    const bool is_reached =
        thread.stack_method == "ptrace" || thread.stack_method == "proc" || thread.stack_method == "signal";
    return !is_reached && (thread.state == "running" || thread.state == "sleeping") &&
           !dump::is_cuhang_thread(thread.name);
  });
}

std::optional<dump::Dump> ask_collector(record::Record& record) {
  record::Relay& relay = record.relay;
  const std::uint32_t request = record::add(relay.asked, 1);
  record.header.requests.doorbell.ring();
  if (!record::wait_until([&] { return load(relay.heard) == request; }, patience_with_start)) return std::nullopt;
  try {
    const auto text = receive(relay, request);
    if (!text) return std::nullopt;
    dump::Dump dump = dump::from_json(*text);
    return has_plain_times(dump) ? std::optional(std::move(dump)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool is_asked(const record::Relay& relay) { return load(relay.asked) != load(relay.heard); }

std::uint32_t hear_request(record::Relay& relay) {
  const std::uint32_t request = load(relay.asked);
  store(relay.heard, request);
  return request;
}

void answer_request(record::Relay& relay, std::uint32_t request, const dump::Dump& dump) {
  const std::string text = dump::to_json(dump, {});
  store(relay.size, text.size());
  for (std::size_t done = 0; done < text.size();) {
    done += text.copy(relay.piece.data(), relay.piece.size(), done);
    store(relay.sent, mark(request, done));
    if (!record::wait_until([&] { return load(relay.received) == mark(request, done); }, patience_with_piece, step))
      break;
  }
  relay.piece = {};
}

}  // namespace cuhang::cli
