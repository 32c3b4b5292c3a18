#include "recorder/failures.hpp"

#include <span>

#include "record/errors.hpp"
#include "recorder/unnoticed.hpp"

namespace cuhang::recorder {

// Every call in a context that has faulted only inherits the error.
bool Failures::count_repeat(const Locked& /*locked*/, const record::Failure& failure) {
  for (record::Failure& known : std::span(record_.failures).first(record_.header.failures_used)) {
    const bool same_call =
        known.invocation.type == failure.invocation.type && known.invocation.kernel == failure.invocation.kernel;
    const bool same_context = known.context == failure.context || failure.context == 0;
    if (known.result != failure.result || !(record::is_fault(known.result) ? same_context : same_call)) continue;
    known.repeats += known.repeats != UINT32_MAX ? 1 : 0;
    return true;
  }
  return false;
}

bool Failures::is_repeat(const record::Failure& failure) { return count_repeat(Locked(lock_), failure); }

void Failures::add(const record::Failure& failure, std::size_t room) {
  record::Header& header = record_.header;
  {
    const Locked locked(lock_);
    if (count_repeat(locked, failure) || header.failures_used >= room) return;
    record_.failures[header.failures_used] = failure;
    record::store(deadline_, record::now() + 5 * record::second);
    record::store(header.failures_used, header.failures_used + 1);
  }
  header.requests.doorbell.ring();
}

void Failures::wait_until_reported() const {
  const Unnoticed unnoticed;
  const record::Header& header = record_.header;
  const auto reported = [&] {
    return record::load(header.requests.failures_handled) >= record::load(header.failures_used);
  };
  if (record_.settings.timeout != 0) record::wait_until(reported, record::load(deadline_) - record::now());
}

}  // namespace cuhang::recorder
