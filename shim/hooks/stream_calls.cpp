#include "hooks/handlers.hpp"
#include "recorder/captures.hpp"
#include "recorder/submission.hpp"

namespace cuhang::hooks {
namespace {

namespace gpu = recorder::gpu;
using recorder::Stream;

// A thread that keeps asking is waiting as surely as one that blocks.
int note_poll(Call& call, int result, record::Position position, bool of_stream) {
  if (position.stream == 0) return result;
  record::Record& record = call.recorder().record;
  record::Stream& stream = record.streams[position.stream - 1];
  const record::Poll poll = record::peek(stream.poll);
  if (result != gpu::not_yet) {
    if (poll.of_stream != 0) record::put(stream.poll, {});
    return result;
  }
  const record::Invocation& invocation = call.entry().invocation;
  const bool is_open = poll.of_stream != 0 || poll.sequence > record::load(stream.finished);
  const bool goes_on = is_open && invocation.began_at - poll.last_at < record.settings.timeout;
  record::put(stream.poll, {call.thread().id, invocation.outer != 0 ? invocation.outer : invocation.type, of_stream,
                            position.sequence, goes_on ? poll.first_at : invocation.began_at, invocation.began_at});
  return result;
}

record::Position end_of(const Stream* stream) {
  return stream == nullptr ? record::Position{} : stream->position(stream->queued());
}

int settle(Stream* stream, record::Position position, int result) {
  if (result == 0 && stream != nullptr && stream->finished() < position.sequence) {
    const recorder::Locked locked(stream->lock);
    stream->advance(locked, position.sequence, record::roughly_now());
  }
  return result;
}

void close_capture(recorder::Recorder& recorder, Stream& stream, void* graph = nullptr) {
  if (stream.capture != nullptr) recorder.graphs.end_capture(*stream.capture, graph);
  if (stream.capture != nullptr) recorder::close_capture(*std::exchange(stream.capture, nullptr));
  if (std::exchange(stream.captures, false)) recorder.gates.open(gate::handles);
}

}  // namespace

// Creating a stream takes the same lock as creating markers, so this is a safe moment to meet a new context.
int create_stream(Call& call, const Real& real, void* out) {
  const int result = real();
  if (const auto facts = result == 0 ? gpu::describe_stream(stored_at(out)) : std::nullopt) {
    call.recorder().streams.note_created(stored_at(out));
    call.recorder().streams.context(facts->context);
  }
  return result;
}

int destroy_stream(Call& call, const Real& real, StreamName name) {
  if (Stream* stream = call.recorder().streams.known_stream(name.handle())) {
    stream->learn_of_drain(recorder::Locked(stream->lock));
    if (running_stream(call, name) != nullptr) recorder::close_last_tail(call.thread(), *stream);
    call.thread().gates.close(gate::handles);
    close_capture(call.recorder(), *stream);
    call.recorder().streams.destroy(*stream);
    call.thread().gates.release(gate::handles);
    if (call.recorder().streams.running_low()) call.recorder().call_prober();
  }
  call.recorder().streams.note_destroyed(name.handle());
  return real();
}

// While a capture is open, asking a stream about its tail could invalidate it. So the tails are marked first.
int begin_capture(Call& call, const Real& real, StreamName name) {
  recorder::Thread& thread = call.thread();
  Stream* stream = running_stream(call, name);
  if (stream != nullptr) {
    recorder::end_run(thread, *stream->context);
    recorder::close_tail(thread, *stream);
  }
  call.recorder().gates.close(gate::handles);
  thread.gates.close(gate::legacy_markers);
  const int result = real();
  thread.gates.release(gate::legacy_markers);
  // With no stream to remember the capture by, the gate stays closed: that only costs time.
  if (result != 0) call.recorder().gates.open(gate::handles);
  if (result != 0 || stream == nullptr) return result;
  stream->captures = true;
  stream->capture = recorder::open_capture(thread);
  return result;
}

// A capture that was invalidated ends with an error, and one that another thread owns does not end at all.
int end_capture(Call& call, const Real& real, StreamName name, void* out) {
  const int result = real();
  void* graph = result == 0 && out != nullptr ? stored_at(out) : nullptr;
  if (Stream* stream = running_stream(call, name)) close_capture(call.recorder(), *stream, graph);
  return result;
}

int sync_stream(Call& call, const Real& real, StreamName name) {
  Stream* stream = running_stream(call, name);
  const record::Position end = call.entry().waits_for = end_of(stream);
  if (stream != nullptr && (stream->finished() < end.sequence || stream->kind == record::StreamKind::legacy))
    call.thread().note_site();
  return settle(stream, end, real());
}

int query_stream(Call& call, const Real& real, StreamName name) {
  Stream* stream = running_stream(call, name);
  const record::Position end = call.entry().waits_for = end_of(stream);
  return note_poll(call, settle(stream, end, real()), end, true);
}

int sync_event(Call& call, const Real& real, void* event) {
  const record::Position position = call.entry().waits_for = call.recorder().events.find(event).position;
  call.thread().note_site();
  // Only there can no other thread's work have slipped in between the event and its place in the list.
  Stream* stream = position.stream == 0 ? nullptr : &call.recorder().streams.all()[position.stream - 1];
  return settle(stream != nullptr && record::peek(stream->kind) == record::StreamKind::per_thread ? stream : nullptr,
                position, real());
}

int query_event(Call& call, const Real& real, void* event) {
  const int result = real();
  return result == gpu::not_yet ? note_poll(call, result, call.recorder().events.find(event).position, false) : result;
}

int forget_event(Call& call, const Real& real, void* event) {
  call.recorder().events.forget(event);
  return real();
}

}  // namespace cuhang::hooks
