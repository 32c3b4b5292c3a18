program_deps = [cuda_headers_dep, dependency('threads'), cpp.find_library('dl')]
program_options = ['debug=true', 'optimization=0']
# A RUNPATH yields to LD_LIBRARY_PATH, by which a test chooses the old driver; an RPATH would not.
program_link_args = ['-Wl,--enable-new-dtags']

test_programs = [fake_driver, old_fake_driver]
foreach name : [
  'api', 'childless', 'context_reset', 'corners',
  'cross_stream', 'destroyed_stream', 'details', 'dlsym_manners', 'fake_locks',
  'fake_rules', 'first_launch_blocks', 'forks', 'graphs', 'hardship',
  'healthy_brief', 'healthy_capture', 'healthy_free_race', 'healthy_idle',
  'healthy_long_queue', 'healthy_per_thread', 'healthy_persistent',
  'healthy_training', 'healthy_wait_behind', 'held_kernel', 'legacy_order',
  'library_kernel', 'load_code', 'many_streams', 'memory_use', 'mixture', 'mutex_deadlock', 'polling_host', 'queue_full', 'races',
  'reused_handles', 'scale', 'sick_driver', 'sites', 'stuck_graph', 'stuck_kernel', 'unawaited_kernel',
  'unmarked', 'waits',
]
  test_programs += executable(
    name, name + '.cpp',
    link_with: fake_driver,
    link_args: program_link_args,
    dependencies: program_deps,
    override_options: program_options,
  )
endforeach

static_runtime = static_library(
  'static_runtime', 'static_runtime.cpp',
  dependencies: program_deps,
  override_options: ['debug=false', 'optimization=0'],
)

# cuhang knows NVIDIA's libraries by their names.
vendor_library = shared_library(
  'cublas_stand_in', 'vendor_library.cpp',
  link_with: fake_driver,
  dependencies: program_deps,
  override_options: program_options,
)

test_programs += [
  executable(
    'failures', 'failures.cpp',
    link_with: [static_runtime, vendor_library, fake_driver],
    link_args: program_link_args,
    dependencies: [program_deps, fat_binary_dep],
    override_options: program_options,
  ),
  executable(
    'stuck_kernel_per_thread', 'stuck_kernel.cpp',
    cpp_args: '-DCUDA_API_PER_THREAD_DEFAULT_STREAM',
    link_with: fake_driver,
    link_args: program_link_args,
    dependencies: program_deps,
    override_options: program_options,
  ),
  executable(
    'sites_optimised', 'sites.cpp',
    cpp_args: cpp.get_supported_arguments('-mbranch-protection=standard'),
    link_with: fake_driver,
    link_args: program_link_args,
    dependencies: program_deps,
    override_options: ['debug=true', 'optimization=2'],
  ),
  executable('looked_up', 'looked_up.cpp', dependencies: program_deps, override_options: program_options),
  shared_module('neighbour', 'neighbour.cpp', dependencies: program_deps, override_options: program_options),
  shared_module('profiler', 'profiler.cpp', override_options: program_options),
  shared_library(
    'stand_in_tool', 'stand_in_tool.cpp',
    link_with: fake_driver,
    dependencies: program_deps,
    override_options: program_options,
  ),
  shared_module('stuck_constructor', 'stuck_constructor.cpp', dependencies: program_deps, override_options: program_options),
  shared_module('plugin', 'plugin.cpp', dependencies: program_deps, override_options: program_options),
]

test_programs += executable('confined', 'confined.cpp', override_options: program_options)
test_programs += executable('faulty_compiler', 'faulty_compiler.cpp', override_options: program_options)
test_programs += shared_module('nvidia-ptxjitcompiler', 'stand_in_jit.cpp', dependencies: program_deps)
opencl_dep = dependency('OpenCL', required: false)
if opencl_dep.found()
  test_programs += executable('opencl', 'opencl.cpp', dependencies: opencl_dep, override_options: program_options)
endif

subdir('guest')
subdir('runtimes')
