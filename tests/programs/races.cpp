// Healthy programs in which a call that a tool adds can wait for one of the driver's locks, for ever.
//
//   races exclusive KIND CALL    launch-then-release on a stream of that kind, against a call of device_waits.hpp
//   races copy KIND OTHER        the same against pageable copies on a stream of the other kind, or on the `same`
//   races fill KIND OTHER        the same against bursts of launches that fill the queue
//   races consumer KIND WAIT     a consumer's thread waits in a `copy` or `full_queue` until another launches the
//   producer
#include <atomic>

#include "device_waits.hpp"

namespace {

constexpr int rounds = 150;

// In some rounds another stream is used in between, as that changes which markers cuhang queues.
void launch_and_release(CUstream stream, const std::function<void()>& disturb) {
  CUfunction await_round = load_kernel("spin", "await_round");
  CUfunction aside = load_kernel("add", "aside");
  CUstream side_stream = make_stream();
  int released = 0;
  std::atomic<bool> done = false;
  std::thread disturber = in_thread([&] {
    for (unsigned turn = 0; !done; usleep(++turn % 8 * 200)) disturb();
  });
  for (int round = 1; round <= rounds; ++round) {
    if (round % 3 != 0) launch(aside, side_stream);
    launch(await_round, stream, &released, round);
    release(released, round);
    check(cuStreamSynchronize(stream));
  }
  done = true;
  disturber.join();
}

void against_exclusive_call(CUstream stream, std::string_view call) {
  launch_and_release(stream, [call] { check(prepare_exclusive_wait(call)()); });
}

void copy_back(CUdeviceptr word, CUstream stream) {
  int pageable = 0;
  check(stream == CU_STREAM_LEGACY ? cuMemcpyDtoH(&pageable, word, sizeof pageable)
                                   : cuMemcpyDtoHAsync(&pageable, word, sizeof pageable, stream));
}

void against_copies(CUstream stream, std::string_view kind) {
  CUstream copies = kind == "same" ? stream : stream_of_kind(kind);
  launch_and_release(stream, [copies, word = device_word()] { copy_back(word, copies); });
}

void against_full_queue(CUstream stream, std::string_view kind) {
  CUstream filled = kind == "same" ? stream : stream_of_kind(kind);
  launch_and_release(stream, [filled, filler = load_kernel("add", "filler")] {
    for (int i = 0; i < 1100; ++i) launch(filler, filled);
  });
}

void consume_and_produce(CUstream stream, std::string_view wait) {
  CUfunction consume = load_kernel("spin", "consume");
  CUfunction produce = load_kernel("add", "produce");
  CUstream producers = make_stream();
  const CUdeviceptr result = device_word();
  const bool copies = choose<bool>(wait, {{"copy", true}, {"full_queue", false}});
  int produced = 0;
  for (int round = 1; round <= 20; ++round) {
    launch(produce, stream);
    launch(consume, stream, &produced, round);
    std::atomic<int> room = copies ? 0 : 1020;
    std::thread producer = in_thread([&] {
      while (room > 0) sleep_ms(1);
      sleep_ms(round % 4 * 5);
      launch(produce, producers, &produced);
    });
    if (copies) copy_back(result, stream);
    for (int i = 0; !copies && i < 1030; ++i, --room) launch(produce, stream);
    producer.join();
    check(cuCtxSynchronize());
  }
}

}  // namespace

int main(int argc, char** argv) {
  expect(argc == 4);
  use_device();
  const auto race = choose<void (*)(CUstream, std::string_view)>(argv[1], {{"exclusive", against_exclusive_call},
                                                                           {"copy", against_copies},
                                                                           {"fill", against_full_queue},
                                                                           {"consumer", consume_and_produce}});
  race(stream_of_kind(argv[2]), argv[3]);
  say("done");
}
