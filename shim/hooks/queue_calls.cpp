#include "hooks/handlers.hpp"
#include "recorder/captures.hpp"
#include "recorder/submission.hpp"

namespace cuhang::hooks {
namespace {

using recorder::Manner;
using recorder::Stream;

struct Outcome {
  int result;
  record::Position position;
};

[[gnu::flatten]] Outcome submit(Call& call, const Real& real, Stream* stream, Manner manner,
                                const recorder::Details& details = {}) {
  if (stream == nullptr) return {capture(call, real), {}};
  recorder::Submission submission(call.thread(), *stream, call.entry(), manner);
  const int result = real();
  if (result == 0) return {result, submission.commit(call.action(), details)};
  submission.abandon();
  return {result, {}};
}

// Whether the event is sure to have fired by the time that the stream gets to a wait for it.
bool adds_no_wait(recorder::Streams& streams, const Stream& stream, record::Position source) {
  if (source.stream == 0) return false;
  const Stream& origin = streams.all()[source.stream - 1];
  const record::Position awaited = record::peek(stream.awaited);
  return &origin == &stream || origin.finished() >= source.sequence ||
         (awaited.stream == source.stream && awaited.sequence >= source.sequence);
}

}  // namespace

Stream* running_stream(Call& call, StreamName name) {
  const bool captured = call.thread().gates.closed(gate::handles) && recorder::gpu::is_capturing(name.handle());
  return captured ? nullptr : call.thread().stream(name.handle());
}

[[gnu::noinline]] int capture(Call& call, const Real& real) {
  // Capturing a kernel loads it, which may wait for the device.
  if (call.action() == Action::kernel) call.thread().gates.close(gate::markers);
  const int result = real();
  call.thread().leave_gates();
  if (result == 0) recorder::note_captured(call.thread(), call.action(), call.entry().invocation);
  return result;
}

int queue(Call& call, const Real& real, StreamName name) {
  return submit(call, real, running_stream(call, name), Manner::queues).result;
}

int queue_or_wait(Call& call, const Real& real, StreamName name) {
  return submit(call, real, running_stream(call, name), Manner::may_wait).result;
}

int queue_or_load(Call& call, const Real& real, StreamName name) {
  return submit(call, real, running_stream(call, name), Manner::may_load_plainly).result;
}

int queue_and_drain(Call& call, const Real& real, StreamName name) {
  return submit(call, real, running_stream(call, name), Manner::completes).result;
}

int record_event(Call& call, const Real& real, void* event, StreamName name) {
  call.recorder().events.begin_record(event);
  const auto [result, position] = submit(call, real, running_stream(call, name), Manner::instant);
  call.recorder().events.end_record(event, result == 0 ? std::optional(position) : std::nullopt);
  return result;
}

int wait_for_event(Call& call, const Real& real, StreamName name, void* event) {
  Stream* stream = running_stream(call, name);
  if (stream == nullptr) return capture(call, real);
  const recorder::Events::Entry recorded = call.recorder().events.find(event);
  const record::Position source = recorded.position;
  if (source.stream == 0 && call.thread().gates.closed(gate::handles)) {
    // The event may belong to a capture, which the stream then joins: nothing runs, and no marker may follow.
    recorder::close_tail(call.thread(), *stream);
    return real();
  }
  const Manner manner = adds_no_wait(call.recorder().streams, *stream, source) ? Manner::instant : Manner::queues;
  recorder::Details details{.waits_for = source};
  const auto wait = [&] {
    const int result = real();
    details.event_raced = call.recorder().events.has_raced(event, recorded);
    return result;
  };
  const int result = submit(call, Real(wait, real.target()), stream, manner, details).result;
  if (result == 0 && manner != Manner::instant && !details.event_raced) record::put(stream->awaited, source);
  return result;
}

}  // namespace cuhang::hooks
