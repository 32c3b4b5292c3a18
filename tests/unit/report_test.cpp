// Reports as text.
#include <sstream>

#include "dump/files.hpp"
#include "dump/quantities.hpp"
#include "render/page.hpp"
#include "render/phrases.hpp"
#include "render/stacks.hpp"
#include "scene.hpp"

namespace cuhang::unit {
namespace {

using render::Detail;

std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

void expect_narrow(const std::string& text) {
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) EXPECT_LE(line.size(), render::Page::width) << line;
}

std::string stack_text(const std::vector<Line>& lines, bool verbose = false) {
  Scene scene;
  render::Page page;
  render::write_stack(page, scene.code, scene.add_stack(lines), "", verbose);
  return page.text();
}

TEST(Report, OpensWithTheAnswer) {
  Scene scene;
  scene.gpus = {{.name = "H100"}};
  scene.finish(scene.launch(scene.add_stream(StreamKind::legacy), "prepare()"), 1);
  dump::Operation& stuck = scene.at(scene.launch(1, "spin(int*)"));
  stuck.thread = 1;
  stuck.arguments = {{"arg1", "0x10"}};
  stuck.stack = scene.add_stack({{program, "main", "/home/user/app.cu", 12}});
  scene.code.frames[0].source = "spin<<<4, 32>>>(flag);";
  scene.launch(1, "finish()");
  scene.sync(scene.launch(1, "finish()"));
  EXPECT_EQ(render::report(scene, diagnose::diagnose(scene), Detail::brief, {{{"cuhang show", "more"}}, "dump.json"}),
            R"(cuhang: app (pid 7) has been stuck for 98.0 s

  Kernel spin is not finishing.
  launched  99.0 s ago  grid 4x1x1  block 32x1x1
            by thread 1 on stream 1 (default), GPU 0 (H100)
            at app.cu:12 in main
               | spin<<<4, 32>>>(flag);
            with arg1=0x10
  waiting   thread 1 in cuStreamSynchronize, for 98.0 s

  stream 1  finished  prepare
            STUCK     spin
            queued    finish x2

  next: cuhang show   (more)
  dump: dump.json
)");
}

TEST(Report, SaysHowTheStallEnded) {
  Scene scene = stuck_scene();
  scene.process.state = dump::ProcessState::ended;
  EXPECT_TRUE(has(report_of(scene), "had been stuck for 98.0 s when it ended"));
  scene.recovered_at = 122;
  EXPECT_TRUE(has(report_of(scene), "was stuck for 2 min 0 s, and has recovered"));
  EXPECT_TRUE(has(report_of(Scene()), "app (pid 7) is not stuck"));
}

TEST(Report, FitsATerminal) {
  expect_narrow(report_of(dump::load(STORED_DUMPS "/schema1_endless_loop.json")));
  const std::string functor = "at::native::BinaryFunctor<float, float, float, at::native::MulFunctor<float> >";
  Scene scene = stuck_scene("void at::native::vectorized_elementwise_kernel<4, " + functor + ">(int)");
  scene.at({1, 1}).arguments.assign(8, {"arg1", "0x7fc6e3e00000"});
  scene.at({1, 1}).stack = scene.threads[0].stack = scene.add_stack(
      {{program, "void engine::attention::launch_backward<" + functor + ">()", "attention_backward_sm90.cu", 1212},
       {"", "DistributedTrainer.training_step_with_accumulation", "distributed_trainer.py", 1212}});
  scene.code.frames[0].source = std::string(40, '\x01');
  scene.code.frames[1].source = std::string(200, 'x');
  scene.gaps = {"The stacks are missing, because the kernel does not let cuhang trace this process from outside it."};
  expect_narrow(report_of(scene));
}

TEST(Report, CountsWhatItLeavesOutOfAQueue) {
  Scene scene = stuck_scene();
  for (int i = 0; i < 1200; ++i) scene.launch(1, "k" + std::to_string(i / 2) + "()");
  EXPECT_TRUE(has(report_of(scene), "queued    k0 x2, k1 x2, k2 x2, k3 x2 ... (1,200 in all)"));
  scene.stream(1).operations.erase(scene.stream(1).operations.begin());
  scene.stream(1).operations[0].dropped_before = 1;
  EXPECT_TRUE(has(report_of(scene), "unknown   1 that the record had no room for"));
  scene.stream(1).operations.clear();
  EXPECT_TRUE(has(report_of(scene), "unknown   1,201 that the record had no room for"));
}

TEST(Report, KeepsControlCharactersAsText) {
  const std::string text = "a\x1b[2J\r\nb";
  Scene scene = stuck_scene(text);
  scene.process.name = scene.stream(1).name = scene.threads[0].name = scene.settings.environment["X"] = text;
  scene.at({1, 1}).ranges = scene.process.command = scene.gaps = {text};
  scene.at({1, 1}).stack = scene.threads[0].stack = scene.add_stack({{text, text, text, 1}});
  scene.code.frames[0].source = text;
  for (const Detail detail : {Detail::brief, Detail::full, Detail::verbose}) {
    const std::string report = report_of(scene, detail);
    EXPECT_TRUE(is_plain_text(report));
    EXPECT_TRUE(has(report, "a\\x1b[2J\\x0d\\x0ab"));
    EXPECT_FALSE(has(report, "\nb"));
  }
}

TEST(Page, EscapesOnlyWhatIsUnsafe) {
  EXPECT_EQ(render::printable("größe 核 😀\t."), "größe 核 😀 .");
  EXPECT_EQ(render::printable("\xc2\x9b"), "\\xc2\\x9b");
  EXPECT_EQ(render::printable(std::string{'\xe2', '\x80', '\xae'}), "\\xe2\\x80\\xae");
  EXPECT_EQ(render::printable("\xc0\xaf\xed\xa0\x80\xe6\xa0"), "\\xc0\\xaf\\xed\\xa0\\x80\\xe6\\xa0");
}

TEST(Page, ClipsBetweenCharacters) {
  render::Page page;
  page.clipped(std::string(76, 'x') + "核核核");
  EXPECT_EQ(page.text(), std::string(76, 'x') + "...\n");
}

TEST(Phrases, SuitAShellAndAReader) {
  EXPECT_EQ(render::quoted("dumps/a-1.json"), "dumps/a-1.json");
  EXPECT_EQ(render::quoted("it's $x"), R"('it'\''s $x')");
  EXPECT_EQ(render::quoted(""), "''");
  EXPECT_EQ(dump::bytes_text(1023), "1023 B");
  EXPECT_EQ(dump::bytes_text(3 << 19), "1.5 MiB");
  EXPECT_EQ(dump::bytes_text(UINT64_MAX), "16.0 EiB");
}

TEST(Stack, FoldsRecursion) {
  const Line even{program, "even()", "a.cu", 1};
  const Line odd{program, "odd()", "a.cu", 2};
  std::vector<Line> lines(100, even);
  EXPECT_EQ(stack_text(lines), "a.cu:1 in even\n[the last frame again, 99 times]\n");
  for (std::size_t i = 1; i < lines.size(); i += 2) lines[i] = odd;
  lines.push_back({program, "main", "a.cu", 3});
  EXPECT_EQ(stack_text(lines), "a.cu:1 in even\na.cu:2 in odd\n[the last 2 frames again, 49 times]\na.cu:3 in main\n");
  EXPECT_EQ(occurrences(stack_text(lines, true), "\n"), lines.size());
  EXPECT_EQ(stack_text({even, even}), "a.cu:1 in even\na.cu:1 in even\n");
}

TEST(Stack, FoldsForeignFramesDownToWhatTheUserCalled) {
  const std::vector<Line> lines = {{driver, ""},
                                   {driver, "cuCtxSynchronize"},
                                   {"/opt/libcuhang.so", "wrap"},
                                   {"/opt/libcudart.so.13", "cudaDeviceSynchronize"},
                                   {program, "main", "/home/user/a.cu", 3}};
  EXPECT_EQ(stack_text(lines),
            "[2 frames in libcuda.so.580.1, libcudart.so.13]\n"
            "cudaDeviceSynchronize (libcudart.so.13)\n"
            "a.cu:3 in main\n");
  for (const char* part : {"libcuda.so.580.1+0x0\n", "wrap (libcuhang.so+0x0)", "/home/user/a.cu:3 in main"})
    EXPECT_TRUE(has(stack_text(lines, true), part));
}

TEST(Threads, ThatAreAlikeStandOnceAfterTheWaiters) {
  Scene scene;
  for (int i = 0; i < 5; ++i) scene.add_thread().stack = scene.add_stack({{program, "work()", "pool.cpp", 8}});
  scene.threads[4].holds_gil = true;
  scene.add_thread().name = "cuhang-watchdog";
  scene.sync(scene.launch(scene.add_stream(), "spin()"));
  const std::string folded = report_of(scene);
  EXPECT_TRUE(has(folded, "thread 1 and 3 more like it"));
  EXPECT_EQ(occurrences(folded, "pool.cpp:8"), 2U);
  EXPECT_LT(folded.find("\n  thread 7"), folded.find("\n  thread 1"));
  EXPECT_FALSE(has(folded, "cuhang-watchdog"));
  EXPECT_FALSE(has(report_of(scene, Detail::brief), "pool.cpp"));
  EXPECT_EQ(occurrences(report_of(scene, Detail::verbose), "pool.cpp:8"), 5U);
  EXPECT_TRUE(has(report_of(scene, Detail::verbose), "cuhang-watchdog"));
}

TEST(Verbose, ShowsEveryOperationAndCallInFull) {
  const std::string kernel = "void spin<" + std::string(100, 'T') + ">(int*)";
  Scene scene = stuck_scene(kernel);
  for (int i = 0; i < 20; ++i) scene.launch(1, "queued_kernel()");
  scene.threads[0].recent_calls = {{.name = "cuEventQuery", .result = 600, .repeats = 1500}};
  const std::string verbose = report_of(scene, Detail::verbose);
  EXPECT_EQ(occurrences(verbose, "queued_kernel()"), 20U);
  for (const std::string& part : {kernel, std::string("cuEventQuery() = 600, 1,500 times")}) {
    EXPECT_TRUE(has(verbose, part));
    EXPECT_FALSE(has(report_of(scene), part));
  }
}

TEST(StreamTitle, SaysPerThreadAlsoOnceTheThreadHasEnded) {
  Scene scene = stuck_scene();
  scene.stream(1).destroyed = true;
  EXPECT_TRUE(has(report_of(scene), "stream 1 (destroyed)"));
  scene.stream(1).kind = StreamKind::per_thread;
  EXPECT_TRUE(has(report_of(scene), "stream 1 (per-thread)"));
}

}  // namespace
}  // namespace cuhang::unit
