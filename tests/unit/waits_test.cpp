// Following a wait through events and the legacy stream, also where threads raced.
#include "scene.hpp"

namespace cuhang::unit {
namespace {

using diagnose::diagnose;

TEST(EventWait, LeadsToTheStreamThatRecordsTheEvent) {
  Scene scene;
  const auto consumer = scene.add_stream();
  const auto producer = scene.add_stream();
  scene.launch(producer, "produce()");
  const Position record = scene.queue(producer, Action::event_record, "cuEventRecord");
  scene.launch(producer, "later()");
  const Position wait = scene.wait_for_event(consumer, record);
  scene.sync(scene.launch(consumer, "consume()"));
  EXPECT_EQ(judge(scene), "kernel_stuck produce");
  scene.finish(record, 99);
  EXPECT_EQ(judge(scene), "healthy");
  scene.finish(record, 5);
  scene.finish(wait, 5);
  EXPECT_EQ(judge(scene), "kernel_stuck consume");
}

TEST(RacedEvent, LeadsToItsOtherRecords) {
  Scene scene;
  const auto record_on = [&](std::uint64_t stream, const char* event) {
    const Position position = scene.queue(stream, Action::event_record, "cuEventRecord");
    scene.at(position).arguments = {{"event", event}};
    return position;
  };
  const Position noted = record_on(scene.add_stream(), "0x10");
  scene.finish(noted, 1);
  record_on(scene.launch(scene.add_stream(), "unrelated()").stream, "0x20");
  record_on(scene.launch(scene.add_stream(), "producer()").stream, "0x10");

  Scene syncing = scene;
  dump::Call& sync = syncing.enter("cuEventSynchronize", Action::sync);
  sync.arguments = {{"event", "0x10"}};
  sync.waits_for = noted;
  EXPECT_EQ(judge(syncing), "kernel_stuck producer");
  sync.arguments = {{"event", "0x30"}};
  EXPECT_EQ(judge(syncing), "unknown");

  const Position wait = scene.wait_for_event(scene.add_stream(), noted);
  scene.at(wait).arguments = {{"event", "0x10"}};
  scene.sync(wait);
  EXPECT_EQ(judge(scene), "unknown");
  scene.at(wait).event_raced = true;
  EXPECT_EQ(judge(scene), "kernel_stuck producer");
}

TEST(Candidates, LeadToWhatAnyOfThemWaitsFor) {
  Scene scene = stuck_scene("quick()");
  const Position wait = scene.wait_for_event(1, scene.launch(scene.add_stream(), "producer()", 2));
  for (const Position& position : {Position{1, 1}, wait}) scene.at(position).progress = Progress::unknown;
  EXPECT_EQ(judge(scene), "kernel_stuck producer");
}

TEST(LegacyStream, WaitsForEarlierWorkOfBlockingStreams) {
  Scene scene;
  const Position earlier = scene.launch(scene.add_stream(StreamKind::blocking), "earlier()");
  const Position legacy = scene.launch(scene.add_stream(StreamKind::legacy), "legacy()");
  scene.sync(legacy);
  EXPECT_EQ(judge(scene), "kernel_stuck earlier");
  std::array misses = {scene, scene, scene};
  misses[0].stream(1).kind = StreamKind::non_blocking;
  misses[1].stream(1).context = 2;
  misses[2].at(earlier).legacy_sequence = 1;
  for (const Scene& miss : misses) EXPECT_EQ(judge(miss), "kernel_stuck legacy");
  // It can have started only by winning a race, which its marker may have lost.
  scene.at(legacy).progress = Progress::started;
  scene.at(earlier).legacy_racing = 1;
  EXPECT_EQ(judge(scene), "kernel_stuck earlier or legacy");
}

TEST(LegacyStream, HoldsUpLaterWorkOfBlockingStreams) {
  Scene scene;
  scene.launch(scene.add_stream(StreamKind::legacy), "legacy()");
  const Position later = scene.launch(scene.add_stream(StreamKind::per_thread), "later()");
  scene.sync(later);
  EXPECT_EQ(judge(scene), "kernel_stuck later");
  scene.at(later).legacy_sequence = 1;
  EXPECT_EQ(judge(scene), "kernel_stuck legacy");
}

TEST(LegacyStream, MayHaveItsMarkerBehindLaterWork) {
  Scene scene;
  scene.launch(scene.add_stream(StreamKind::legacy), "legacy()");
  const Position other = scene.launch(scene.add_stream(StreamKind::blocking), "other()", 5);
  scene.at(other).legacy_sequence = 1;
  scene.sync(other);
  EXPECT_EQ(judge(scene), "kernel_stuck legacy");
  scene.at(other).legacy_unmarked = 1;
  EXPECT_EQ(judge(scene), "kernel_stuck legacy or other");
}

TEST(LegacyStream, MayHaveOvertakenAFollower) {
  Scene scene;
  const Position legacy = scene.launch(scene.add_stream(StreamKind::legacy), "first()");
  const Position other = scene.launch(scene.add_stream(StreamKind::blocking), "other()");
  scene.sync(other);
  EXPECT_EQ(judge(scene), "kernel_stuck other");
  scene.at(other).legacy_racing = 1;
  EXPECT_EQ(judge(scene), "kernel_stuck other or first");
  scene.launch(legacy.stream, "second()");
  scene.finish(legacy, 2);
  EXPECT_EQ(judge(scene), "kernel_stuck other");
}

TEST(LegacyStream, MayTieTwoFollowersByALateMarker) {
  Scene scene;
  const Position racer = scene.launch(scene.add_stream(StreamKind::blocking), "racer()");
  scene.sync(scene.launch(scene.add_stream(StreamKind::per_thread), "later()"));
  EXPECT_EQ(judge(scene), "kernel_stuck later");
  scene.at(racer).legacy_unmarked = 1;
  EXPECT_EQ(judge(scene), "kernel_stuck racer");
  scene.stream(racer.stream).context = 2;
  EXPECT_EQ(judge(scene), "kernel_stuck later");
}

TEST(LegacyStream, CastsNoDoubtOnAKernelThatStartedWithoutARace) {
  Scene scene;
  scene.launch(scene.add_stream(StreamKind::legacy), "long_finished()");
  const Position spin = scene.launch(scene.add_stream(StreamKind::blocking), "spin()");
  scene.at(spin).legacy_sequence = 1;
  scene.at(spin).progress = Progress::started;
  scene.sync(spin);
  EXPECT_EQ(judge(scene), "kernel_stuck spin");
}

TEST(LegacyStream, LetsNoLaterRacerExcuseAStuckFollower) {
  Scene scene;
  scene.sync(scene.launch(scene.add_stream(StreamKind::blocking), "spin()"));
  const auto busy = scene.add_stream(StreamKind::blocking);
  scene.finish(scene.launch(busy, "step()", 98), 99);
  scene.at(scene.launch(busy, "step()", 99)).legacy_unmarked = 1;
  EXPECT_EQ(judge(scene), "kernel_stuck spin");
}

TEST(LegacyStream, DoubtYieldsToWorkThatIsSureToStandStill) {
  Scene scene;
  const Position doubtful = scene.launch(scene.add_stream(StreamKind::blocking), "doubtful()");
  scene.at(doubtful).legacy_racing = 1;
  scene.sync(doubtful);
  const Position sure = scene.launch(scene.add_stream(), "sure()", 2);
  scene.wait_for_event(scene.add_stream(StreamKind::legacy), sure);
  EXPECT_EQ(judge(scene), "kernel_stuck sure");
}

TEST(LegacyStream, MayItselfBeStuckBehindWorkThatNoMarkerAnswersFor) {
  Scene scene;
  const Position unmarked = scene.launch(scene.add_stream(StreamKind::per_thread), "unmarked()");
  scene.stream(unmarked.stream).checked_at = 0;
  scene.sync(scene.launch(scene.add_stream(StreamKind::legacy), "legacy()"));
  EXPECT_EQ(judge(scene), "kernel_stuck legacy or unmarked");
}

TEST(LegacyStream, IsNotStuckWhileWorkThatRacedItAdvances) {
  Scene scene;
  scene.sync(scene.launch(scene.add_stream(StreamKind::legacy), "legacy()"));
  const auto other = scene.add_stream(StreamKind::blocking);
  for (int i = 0; i < 2; ++i) {
    dump::Operation& step = scene.at(scene.launch(other, "step()"));
    step.legacy_sequence = step.legacy_unmarked = 1;
  }
  EXPECT_EQ(judge(scene), "kernel_stuck legacy or step");
  scene.finish({other, 1}, 99);
  EXPECT_EQ(judge(scene), "healthy");
}

TEST(LegacyStream, LeadsOnToWhatARivalWaitsFor) {
  Scene scene;
  scene.launch(scene.add_stream(StreamKind::blocking), "spin()", 0.5);
  scene.launch(scene.add_stream(StreamKind::legacy), "legacy()");
  const Position other = scene.launch(scene.add_stream(StreamKind::blocking), "other()");
  scene.at(other).legacy_racing = scene.at({1, 1}).legacy_racing = 1;
  scene.sync(other);
  EXPECT_EQ(judge(scene), "kernel_stuck spin or legacy or other");
}

TEST(LegacyStream, HoldsAnEventsRecordWhoseCallTookLong) {
  Scene scene;
  const Position kernel = scene.launch(scene.add_stream(StreamKind::legacy), "legacy()", 0.5);
  const Position record = scene.queue(scene.add_stream(StreamKind::per_thread), Action::event_record, "cuEventRecord");
  scene.at(record).legacy_racing = 1;
  scene.sync(record);
  const dump::Verdict verdict = diagnose(scene);
  EXPECT_EQ(verdict.operations, std::vector{kernel});
}

}  // namespace
}  // namespace cuhang::unit
