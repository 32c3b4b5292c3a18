// The functions of api/cuhang.h. Once the session runs they take no lock, so a signal handler may call them.
#include <cerrno>
#include <cstring>

#include "hooks/loader.hpp"
#include "hooks/session.hpp"

namespace cuhang::hooks {
namespace {

using record::load;
using record::store;

constexpr double longest_timeout = 1e9;
constexpr record::Nanoseconds longest_dump = 30 * record::second;

// Null if cuhang is off in this process.
record::Record* live_record() {
  if (running_recorder() == nullptr) this_thread();
  recorder::Recorder* recorder = running_recorder();
  return recorder == nullptr ? nullptr : &recorder->record;
}

// Short of a character that would be cut in two.
std::size_t fitting_length(const char* text, std::size_t room) {
  std::size_t length = strnlen(text, room);
  while (length != 0 && (text[length] & 0xc0) == 0x80) --length;
  return length;
}

}  // namespace

CUHANG_EXPORT void cuhang_label(const char* text) {
  record::Record* record = live_record();
  if (record == nullptr) return;
  // The odd version keeps other writers out. A forked child has a new record, and would inherit any other lock.
  record::Step& step = record->guidance.step;
  std::uint32_t version = load(step.version) & ~1U;
  if (!std::atomic_ref(step.version).compare_exchange_strong(version, version + 1)) return;
  std::atomic_thread_fence(std::memory_order_release);
  step.began_at = record::roughly_now();
  const std::size_t length = text == nullptr ? 0 : fitting_length(text, step.label.size() - 1);
  *std::copy_n(text, length, step.label.begin()) = '\0';
  store(step.version, version + 2);
}

CUHANG_EXPORT unsigned cuhang_begin_section(double seconds) {
  record::Record* record = seconds > 0 ? live_record() : nullptr;
  if (record == nullptr) return 0;
  record::Guidance& guidance = record->guidance;
  for (std::size_t tries = 0; tries <= guidance.sections.size(); ++tries) {
    const std::uint32_t number = record::add(guidance.sections_begun, 1);
    record::Section& section = guidance.sections[number % guidance.sections.size()];
    std::uint32_t free = 0;
    if (number == 0 || !std::atomic_ref(section.open_as).compare_exchange_strong(free, number)) continue;
    store(section.began_at, record::now());
    store(section.timeout, static_cast<record::Nanoseconds>(std::min(seconds, longest_timeout) * 1e9));
    return number;
  }
  return 0;
}

CUHANG_EXPORT void cuhang_end_section(unsigned number) {
  recorder::Recorder* recorder = running_recorder();
  if (recorder == nullptr || number == 0) return;
  auto& sections = recorder->record.guidance.sections;
  record::Section& section = sections[number % sections.size()];
  if (load(section.open_as) != number) return;
  store(section.ended_at, record::now());
  std::atomic_ref(section.open_as).compare_exchange_strong(number, 0);
}

CUHANG_EXPORT int cuhang_dump() {
  const int saved_errno = errno;
  record::Record* record = live_record();
  if (record == nullptr) return 0;
  record::Guidance& guidance = record->guidance;
  store(guidance.asking_thread, static_cast<std::int32_t>(syscall(SYS_gettid)));
  const std::uint32_t number = record::add(guidance.dumps_asked, 1);
  record::Doorbell& doorbell = record->header.requests.doorbell;
  doorbell.ring();
  // The collector rings as it leaves. It would spend a second on watching a thread that polled.
  const record::Nanoseconds deadline = record::now() + longest_dump;
  // None comes once cuhang's destructor has run.
  const auto may_come = [&] {
    return load(record->header.pulse.stage) != record::Stage::gone && record::now() < deadline;
  };
  for (std::uint32_t heard = 0; load(guidance.dumps_handled) < number && may_come();)
    heard = doorbell.wait(heard, 3 * record::second);
  errno = saved_errno;
  return load(guidance.dumps_saved) >= number ? 1 : 0;
}

}  // namespace cuhang::hooks
