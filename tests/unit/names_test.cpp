// Demangled names, and whose code a frame is.
#include "dump/names.hpp"

#include <random>

#include "dump/owners.hpp"
#include "dump/quantities.hpp"
#include "scene.hpp"

namespace cuhang::unit {
namespace {

using dump::Owner;
using Types = std::vector<std::string_view>;

constexpr const char* pytorch =
    "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>, std::array<char*, 3ul> >"
    "(int, at::native::CUDAFunctor_add<float>, std::array<char*, 3ul>)";
constexpr const char* pytorch_lambda =
    "void at::native::elementwise_kernel<128, 2, at::native::gpu_kernel_impl_nocast<at::native::FillFunctor<float> >"
    "(at::TensorIteratorBase&, at::native::FillFunctor<float> const&)::{lambda(int)#1}>(int, at::native::"
    "gpu_kernel_impl_nocast<at::native::FillFunctor<float> >(at::TensorIteratorBase&, at::native::FillFunctor<float> "
    "const&)::{lambda(int)#1})";
constexpr const char* cutlass =
    "void cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_128x128_32x3_nn_align4>"
    "(cutlass_80_tensorop_s1688gemm_128x128_32x3_nn_align4::Params)";
constexpr const char* thrust =
    "void thrust::cuda_cub::core::_kernel_agent<thrust::cuda_cub::__parallel_for::ParallelForAgent<thrust::cuda_cub::"
    "__fill::functor<thrust::device_ptr<int>, int>, long>, long>(long)";

TEST(Names, LoseTheirReturnTypeAndParameters) {
  const std::vector<std::array<std::string_view, 3>> cases = {
      {"triton_poi_fused_add_0", "triton_poi_fused_add_0", "triton_poi_fused_add_0"},
      {"spin(int*)", "spin", "spin"},
      {"ns::Model::step(int) const", "ns::Model::step", "step"},
      {"run(int) [clone .constprop.0]", "run", "run"},
      {"unsigned long ns::sum<unsigned int>(void (*)(int))", "ns::sum<unsigned int>", "sum"},
      {"void (anonymous namespace)::scale<float>(float*)", "(anonymous namespace)::scale<float>", "scale"},
      {"std::enable_if<!(false), void>::type gemvx::kernel<int, 7>(int)", "gemvx::kernel<int, 7>", "kernel"},
      {"decltype ({parm#1}()) invoke<Task>(Task)", "invoke<Task>", "invoke"},
      {"decltype(auto) invoke<Task>(Task)", "invoke<Task>", "invoke"},
      {"main::{lambda(int)#1}::operator()(int) const", "main::{lambda(int)#1}::operator()", "operator()"},
      {"auto Net::run() const::{lambda(auto:1)#1}::operator()<int>(int) const",
       "Net::run() const::{lambda(auto:1)#1}::operator()<int>", "operator()"},
      {"Tensor::operator<(Tensor const&) const", "Tensor::operator<", "operator<"},
      {"Log::operator<<(int)", "Log::operator<<", "operator<<"},
      {"Handle::operator->()", "Handle::operator->", "operator->"},
      {"Tensor::operator Span<int>() const", "Tensor::operator Span<int>", "operator Span"},
      {"void* Pool::operator new<int>(unsigned long)", "Pool::operator new<int>", "operator new"},
      {"void apply_operator<ops::Laplace>(float*)", "apply_operator<ops::Laplace>", "apply_operator"},
      {"linear_operator make<float>(int)", "make<float>", "make"},
  };
  for (const auto& [symbol, function, bare] : cases) {
    EXPECT_EQ(dump::function_name(symbol), function);
    EXPECT_EQ(dump::bare_name(symbol), bare);
  }
}

TEST(Names, OfLibrariesAreFoldedUntilShort) {
  EXPECT_EQ(dump::short_name(pytorch), "at::native::vectorized_elementwise_kernel<...>");
  EXPECT_EQ(dump::short_name(pytorch_lambda), "at::native::elementwise_kernel<...>");
  EXPECT_EQ(dump::short_name(thrust), "thrust::cuda_cub::core::_kernel_agent<...>");
  EXPECT_EQ(dump::short_name(cutlass, 80), "cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_128x128_32x3_nn_align4>");
  EXPECT_EQ(dump::bare_name(pytorch_lambda), "elementwise_kernel");
}

TEST(Names, LoseTheirAbiTags) {
  const char* numba = "__main__::square_roots[abi:v1][abi:cw51cXTLSUwv](Array<double, 1, C, mutable, aligned>)";
  EXPECT_EQ(dump::short_name(numba), "__main__::square_roots");
  EXPECT_EQ(dump::bare_name(numba), "square_roots");
  EXPECT_EQ(dump::short_name("cut[abi:"), "cut");
}

TEST(Names, AreFoldedFromTheInside) {
  const char* symbol = "void (anonymous namespace)::map<Add<Pair<float, float> >, 4>(int)";
  EXPECT_EQ(dump::short_name(symbol), "map<Add<Pair<float, float> >, 4>");
  EXPECT_EQ(dump::short_name(symbol, 25), "map<Add<Pair<...> >, 4>");
  EXPECT_EQ(dump::short_name(symbol, 20), "map<Add<...>, 4>");
  EXPECT_EQ(dump::short_name(symbol, 10), "map<...>");
  EXPECT_EQ(dump::short_name(std::string(100, 'k'), 5), "kkkkkkk...");
}

TEST(Names, GiveTheirParameterTypes) {
  EXPECT_EQ(dump::parameter_types(pytorch),
            (Types{"int", "at::native::CUDAFunctor_add<float>", "std::array<char*, 3ul>"}));
  EXPECT_EQ(dump::parameter_types(pytorch_lambda).size(), 2U);
  EXPECT_EQ(dump::parameter_types("f(void (*)(int, int), float) const"), (Types{"void (*)(int, int)", "float"}));
  for (const char* symbol : {"f()", "plain", "(anonymous namespace)::table", "f(int)::{lambda()#1}"})
    EXPECT_EQ(dump::parameter_types(symbol), Types{}) << symbol;
}

TEST(Names, ThatAreMalformedYieldOnlyPartsOfThemselves) {
  const Types pieces = {"<", ">", "(", ")", "{", "]", " ", ",", "::", "operator", "const::", "decltype", "f", "\xff"};
  std::mt19937 random(1);
  for (int round = 0; round < 20'000; ++round) {
    std::string symbol;
    for (unsigned count = random() % 10; count > 0; --count) symbol += pieces[random() % pieces.size()];
    ASSERT_NE(symbol.find(dump::function_name(symbol)), std::string::npos);
    ASSERT_LE(dump::bare_name(symbol).size(), symbol.size());
    ASSERT_LE(dump::short_name(symbol, 8).size(), 16U);
    for (const std::string_view type : dump::parameter_types(symbol)) ASSERT_NE(symbol.find(type), std::string::npos);
  }
}

TEST(Numbers, AreWordedForPeople) {
  const std::vector<std::pair<double, const char*>> times = {
      {-1, "0 ms"}, {0.02, "20 ms"}, {3.24, "3.2 s"}, {119.7, "2 min 0 s"}, {3599.9, "1 h 0 min"}, {7500, "2 h 5 min"}};
  for (const auto& [seconds, text] : times) EXPECT_EQ(dump::duration_text(seconds), text);
  EXPECT_EQ(dump::count_text(999), "999");
  EXPECT_EQ(dump::count_text(1'002'003), "1,002,003");
}

struct Owners : testing::Test {
  std::vector<Owner> of(const std::vector<Line>& lines) {
    stack = scene.add_stack(lines);
    return dump::owners(scene.code, scene.code.stacks[stack]);
  }
  dump::Place place() { return dump::user_place(scene.code, stack); }
  std::string call(const char* intercepted) { return dump::user_call(scene.code, stack, intercepted); }

  Scene scene;
  std::size_t stack = 0;
};

TEST_F(Owners, AStaticRuntimeIsNotTheUsers) {
  EXPECT_EQ(of({{driver, ""},
                {"/opt/libcuhang.so", "wrap"},
                {program, ""},
                {program, "cudart::driverHelper::copy(int)"},
                {program, "cudaMemcpy_ptds"},
                {program, "main", "app.cu", 9},
                {"/lib/libc.so.6", "__libc_start_main"},
                {program, "_start"}}),
            (std::vector{Owner::cuda, Owner::cuhang, Owner::cuda, Owner::cuda, Owner::cuda, Owner::user, Owner::system,
                         Owner::system}));
  EXPECT_EQ(call("cuMemcpyDtoH"), "cudaMemcpy");
  EXPECT_EQ(call("cudaMemcpyAsync"), "cudaMemcpyAsync");
  ASSERT_EQ(place().native.size(), 1U);
  EXPECT_EQ(place().native[0]->line, 9U);
}

TEST_F(Owners, AFunctionNamedLikeTheRuntimesStaysTheUsers) {
  for (const Line& line : {Line{program, "cudaCheck(int)"}, Line{program, "cudaCheck", "app.c", 3}}) {
    EXPECT_EQ(of({{driver, ""}, line, {program, "main"}}), (std::vector{Owner::cuda, Owner::user, Owner::user}));
    EXPECT_EQ(call("cuCtxSynchronize"), "cuCtxSynchronize");
  }
}

TEST_F(Owners, ALibraryNamedLikeTheSystemsStaysTheUsers) {
  EXPECT_EQ(of({{"/opt/libcudart-9335f6a2.so.12", "f"},
                {"/home/user/libcuda_kernels.so", "f"},
                {"/home/user/python_bindings.so", "f"},
                {"/usr/bin/python3.12", "f"}}),
            (std::vector{Owner::cuda, Owner::user, Owner::user, Owner::system}));
}

TEST_F(Owners, ALaunchBelongsToTheCallerOfTheKernelsStub) {
  const Line stub{program, "__device_stub__Z11gemm_kernelPf(float*)"};
  of({{program, "__cudaGetKernel"}, stub, {program, "gemm_kernel(float*)", "app.cu", 2}, {program, "main"}});
  EXPECT_EQ(place().native.at(0)->symbol, "main");
  EXPECT_EQ(call("cuLibraryGetKernel"), "cudaLaunchKernel");
  of({{program, "void __wrapper__device_stub_scale<int>(int*&)"}, {program, "void scale<int>(int*)"}, {program, "f"}});
  EXPECT_EQ(place().native.at(0)->symbol, "f");
  // An optimised build calls the stub directly, often from a function whose name is part of the kernel's.
  of({stub, {program, "gemm(float*)"}, {program, "main"}});
  EXPECT_EQ(place().native.at(0)->symbol, "gemm(float*)");
}

TEST_F(Owners, InstalledPythonIsAFrameworkButBetterThanNothing) {
  const Line torch{"", "synchronize", "/env/lib/python3.12/site-packages/torch/cuda/__init__.py", 954};
  const Line native{"/env/lib/python3.12/site-packages/torch/lib/libtorch_cuda.so", "at::sync()"};
  const Line runner{"", "_run_code", "<frozen runpy>", 88};
  EXPECT_EQ(of({native, torch, {"", "step", "/home/user/train.py", 40}, runner}),
            (std::vector{Owner::framework, Owner::framework, Owner::user, Owner::framework}));
  EXPECT_EQ(place().python.at(0)->symbol, "step");
  EXPECT_TRUE(place().native.empty());
  of({native, torch, runner});
  EXPECT_EQ(place().python.at(0)->symbol, "synchronize");
}

TEST_F(Owners, WithNoStackTheInterceptedCallStands) {
  EXPECT_EQ(dump::user_call(scene.code, std::nullopt, "cuInit"), "cuInit");
  EXPECT_TRUE(dump::user_place(scene.code, std::nullopt).native.empty());
}

}  // namespace
}  // namespace cuhang::unit
