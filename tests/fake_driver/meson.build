fake_driver_deps = [cuda_headers_dep, dependency('threads'), cpp.find_library('dl')]

fake_driver_core = static_library(
  'fake_driver_core',
  'capture.cpp', 'context.cpp', 'copy.cpp', 'device.cpp', 'driver.cpp', 'errors.cpp', 'event.cpp', 'graph.cpp',
  'kernel.cpp', 'launch.cpp', 'locks.cpp', 'lookup.cpp', 'memory.cpp', 'module.cpp', 'per_thread.cpp', 'queue.cpp',
  'stream.cpp', 'core_dump.cpp',
  dependencies: fake_driver_deps,
  override_options: folder_options,
  pic: true,
)

# The real driver's calls to itself never reach a preload. The older kind of hash table tells the number of symbols.
fake_driver_link_args = ['-Wl,-Bsymbolic', '-Wl,--hash-style=both']
fake_driver_dir = meson.current_build_dir()

fake_driver = shared_library(
  'cuda', 'version.cpp',
  soversion: '1',
  cpp_args: '-DFAKE_DRIVER_VERSION=(CUDA_VERSION > 13000 ? CUDA_VERSION : 13000)',
  link_whole: fake_driver_core,
  link_args: fake_driver_link_args + ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'],
  link_depends: 'exports.map',
  dependencies: fake_driver_deps,
)

subdir('old')
