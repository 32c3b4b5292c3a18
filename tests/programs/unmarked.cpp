// Work that is queued while another thread unloads a module, which keeps markers from following it.
#include <array>
#include <atomic>
#include <csetjmp>
#include <csignal>

#include "device_waits.hpp"

namespace {

CUfunction quick, slice, stuck;

// The unload waits only for the work that it found, and holds no lock.
void without_markers(const std::function<void()>& queue) {
  static int released = 0;
  const Deferred unload = unload_module();
  launch(load_kernel("spin", "keeps_the_unload_waiting"), make_stream(), &released);
  std::atomic<bool> unloading = false;
  std::thread unloader = in_thread([&] {
    unloading = true;
    check(unload());
  });
  while (!unloading) sleep_ms(1);
  sleep_ms(200);
  queue();
  release(released);
  unloader.join();
}

void from_a_thread_that_ends(CUfunction kernel, int count = 1) {
  in_thread([=] {
    for (int i = 0; i < count; ++i) launch(kernel, CU_STREAM_PER_THREAD, nullptr, 100);
  }).join();
}

void unawaited() {
  without_markers([] { launch(stuck, CU_STREAM_PER_THREAD); });
  for (;;) pause();
}

void destroyed_and_unawaited() {
  CUstream stream = make_stream();
  without_markers([&] {
    launch(stuck, stream);
    check(cuStreamDestroy(stream));
  });
  for (;;) pause();
}

void ended_thread() {
  without_markers([] { from_a_thread_that_ends(stuck); });
}

void two_threads() {
  without_markers([] {
    from_a_thread_that_ends(quick);
    from_a_thread_that_ends(stuck);
  });
}

void late_marker() {
  CUstream follower = stream_of_kind("blocking");
  without_markers([&] {
    launch(quick, follower);
    launch(stuck, CU_STREAM_LEGACY);
  });
  launch(quick, follower);
  check(cuStreamSynchronize(follower));
}

void polled_beside_other_work() {
  without_markers([] {
    launch(stuck, CU_STREAM_PER_THREAD);
    in_thread([] {
      for (;; sleep_ms(5)) launch(quick, CU_STREAM_PER_THREAD);
    }).detach();
  });
  while (cuStreamQuery(CU_STREAM_PER_THREAD) == CUDA_ERROR_NOT_READY) sleep_ms(5);
}

void keep_busy(CUstream stream) {
  in_thread([stream] {
    const std::array events = {make_event(), make_event(), make_event(), make_event()};
    for (unsigned i = 0;; ++i) {
      check(cuEventSynchronize(events[i % events.size()]));
      launch(slice, stream, nullptr, 20);
      check(cuEventRecord(events[i % events.size()], stream));
    }
  }).detach();
}

// The busy follower keeps the legacy stream from saying that its tail has finished.
void behind_a_finished_legacy_tail() {
  CUstream busy = stream_of_kind("blocking");
  without_markers([&] {
    launch(quick, CU_STREAM_LEGACY);
    keep_busy(busy);
    sleep_ms(100);
  });
  launch(stuck, CU_STREAM_PER_THREAD);
  check(cuStreamSynchronize(CU_STREAM_PER_THREAD));
}

void beside_a_stuck_copy() {
  without_markers([] {
    launch(quick, CU_STREAM_PER_THREAD);
    in_thread([] { check(cuMemcpyHtoD(0, &quick, 4)); }).detach();
    sleep_ms(20);
  });
  for (;;) pause();
}

void beside_a_service_kernel() {
  two_threads();
  sleep_ms(3000);
  say("done");
  std::exit(EXIT_SUCCESS);
}

// The test has the memset block.
void after_a_call_was_left() {
  static sigjmp_buf back;
  std::signal(SIGALRM, [](int) { siglongjmp(back, 1); });
  if (sigsetjmp(back, 1) == 0) {
    alarm(1);
    check(cuMemsetD32Async(device_word(), 0, 1, CU_STREAM_LEGACY));
  }
  check(cuCtxSynchronize());  // A call from deeper in the stack would seem to be inside the memset.
  launch(quick, CU_STREAM_LEGACY);
  launch(stuck, CU_STREAM_PER_THREAD);
}

void finished_before_a_stuck_call() {
  without_markers([] { launch(quick, CU_STREAM_PER_THREAD); });
  void* pinned = nullptr;
  check(cuMemHostAlloc(&pinned, 8, 0));
}

void long_queue_of_an_ended_thread() {
  without_markers([] { from_a_thread_that_ends(slice, 32); });
}

}  // namespace

int main(int argc, char** argv) {
  expect(argc == 2);
  use_device();
  quick = load_kernel("add", "quick");
  slice = load_kernel("sleep", "slice");
  stuck = load_kernel("spin", "stuck");
  choose<Scenario>(argv[1], {{"unawaited", unawaited},
                             {"destroyed_and_unawaited", destroyed_and_unawaited},
                             {"ended_thread", ended_thread},
                             {"two_threads", two_threads},
                             {"late_marker", late_marker},
                             {"after_a_call_was_left", after_a_call_was_left},
                             {"behind_a_finished_legacy_tail", behind_a_finished_legacy_tail},
                             {"beside_a_stuck_copy", beside_a_stuck_copy},
                             {"beside_a_service_kernel", beside_a_service_kernel},
                             {"polled_beside_other_work", polled_beside_other_work},
                             {"finished_before_a_stuck_call", finished_before_a_stuck_call},
                             {"long_queue_of_an_ended_thread", long_queue_of_an_ended_thread}})();
  check(cuCtxSynchronize());
  say("done");
}
