#include "hooks/session.hpp"

#include <pthread.h>

#include <climits>
#include <cstdio>
#include <cstring>

#include "hooks/compiler_process.hpp"
#include "hooks/core_dump.hpp"
#include "hooks/crashes.hpp"
#include "hooks/driver.hpp"
#include "hooks/gpu.hpp"
#include "hooks/start_failures.hpp"
#include "recorder/leftovers.hpp"
#include "recorder/log.hpp"
#include "recorder/opening.hpp"
#include "recorder/record_file.hpp"
#include "recorder/unnoticed.hpp"
#include "watchdog/watchdog.hpp"

namespace cuhang::hooks {

constinit thread_local recorder::Thread* known_thread = nullptr;

namespace {

// All that a session needs the loader's lock for.
struct FromLoader {
  FromLoader() { dlerror(); }

  python::Interpreter python =
      python::Interpreter::find([](const char* name) { return find_symbol(RTLD_DEFAULT, name); });
  const char* library = library_path();
};

struct Session {
  Session(record::Record& record, const recorder::RecordFile& file, const recorder::Origin& origin,
          const FromLoader& found)
      : recorder(record, found.python), watchdog(recorder, file, {found.library, origin.standard_error}) {}

  recorder::Recorder recorder;
  watchdog::Watchdog watchdog;
};

enum class State { unstarted, starting, running, off };

std::atomic<State> state{State::unstarted};
std::atomic<bool> driver_started{false};
Session* session = nullptr;
recorder::RecordFile file;
recorder::Origin origin;
pthread_key_t thread_key;

void part_with_thread(void* thread) {
  if (thread == known_thread) recorder::dispose(std::exchange(known_thread, nullptr));
}

// CUDA cannot be used again in the child of a process that has started it. Any other child gets a record of its own.
void let_go_in_child() {
  const recorder::Unnoticed unnoticed;
  file.abandon();
  known_thread = nullptr;
  session = nullptr;
  state = driver_started ? State::off : State::unstarted;
  set_forked(driver_started);
}

void count_fork() {
  if (session != nullptr && driver_started) record::add(session->recorder.record.header.counts.forks, 1);
}

// A child made without the fork handlers still sees its parent's session.
bool has_own_session() { return session != nullptr && session->recorder.record.header.pid == getpid(); }

// A library's constructor can call CUDA before cuhang's has run.
void note_origin() {
  if (origin.directory[0] != '\0') return;
  if (fstat(STDERR_FILENO, &origin.standard_error) != 0) recorder::note_absent_stderr();
  if (getcwd(origin.directory.data(), origin.directory.size()) == nullptr)
    std::memcpy(origin.directory.data(), ".", sizeof ".");
}

bool start(const FromLoader& found) {
  note_origin();
  static bool registered = false;  // A forked child inherits both.
  if (!registered && (pthread_key_create(&thread_key, part_with_thread) != 0 ||
                      pthread_atfork(nullptr, count_fork, let_go_in_child) != 0)) {
    return false;
  }
  registered = true;
  record::Record* record = recorder::open_record(file, origin, call_types());
  if (record == nullptr) return false;
  session = recorder::make<Session>(*record, file, origin, found);
  if (session != nullptr && session->watchdog.start()) return true;
  recorder::log(recorder::LogLevel::warn, "not watching this process: no memory or no thread to be had");
  file.remove();
  session = nullptr;
  return false;
}

// Registered after the driver's own exit handler, so that it runs before that one frees the markers.
void stop_using_driver() {
  set_forked(false);
  if (!has_own_session()) return;
  const recorder::Unnoticed unnoticed;
  await_late_fault();
  session->watchdog.stop_probing();
  session->recorder.gates.close(gate::markers);
}

[[gnu::destructor]] void finish() {
  const recorder::Unnoticed unnoticed;
  tell_if_runtime_gave_up();
  report_signal_in_hand();
  // Nothing would remove a record that a later destructor began.
  if (State expected = State::unstarted; state.compare_exchange_strong(expected, State::off)) return;
  if (!has_own_session()) return;
  remove_core_trigger();
  session->watchdog.finish();
  if (!recorder::leave_record_to_peers(session->recorder.record)) file.remove();
}

[[gnu::constructor]] void begin() {
  const recorder::Unnoticed unnoticed;
  note_origin();
  origin.is_compiler = is_compiler_process();
  if (origin.is_compiler && meet_thread() != nullptr) watch_compiler(session->recorder.record, file, finish);
}

// The loader comes first: a thread that runs a library's constructor holds its lock, and must not wait for this one.
void start_unless_another_does() {
  const FromLoader found;
  if (State expected = State::unstarted; state.compare_exchange_strong(expected, State::starting))
    state = start(found) ? State::running : State::off;
}

}  // namespace

recorder::Thread* meet_thread() {
  if (state.load() == State::off) return nullptr;
  const recorder::Unnoticed unnoticed;
  if (state == State::unstarted) start_unless_another_does();
  // Not for ever: the starting thread may be this one, or need a lock that this one holds.
  record::wait_until([] { return state != State::starting; }, record::second, 100 * record::microsecond);
  if (state == State::running && (known_thread = recorder::make<recorder::Thread>(session->recorder)) != nullptr) {
    pthread_setspecific(thread_key, known_thread);
  }
  return known_thread;
}

recorder::Recorder* running_recorder() { return state == State::running ? &session->recorder : nullptr; }

void adopt_log_level() {
  const recorder::Unnoticed unnoticed;
  if (state == State::unstarted) recorder::read_settings(origin);
}

void note_driver_starting() {
  static constinit std::atomic<pid_t> noted_in{0};
  const recorder::Unnoticed unnoticed;
  if (session != nullptr && noted_in.exchange(getpid()) != getpid()) arm_core_dump(session->recorder.record, file);
}

void note_driver_started() {
  if (session == nullptr || driver_started.exchange(true)) return;
  const recorder::Unnoticed unnoticed;
  report_to_run();
  describe_driver(session->recorder.record);
  // A newer driver may have a way to begin a capture that the table does not know.
  if (driver_version() > abi::newest_known_driver) session->recorder.gates.close(gate::handles);
  std::atexit(stop_using_driver);
}

}  // namespace cuhang::hooks
