# The driver of CUDA 11.8: the same code, with the later calls hidden. LD_LIBRARY_PATH chooses it.
old_fake_driver = shared_library(
  'cuda', '../version.cpp',
  soversion: '1',
  cpp_args: '-DFAKE_DRIVER_VERSION=11080',
  link_whole: fake_driver_core,
  link_args: fake_driver_link_args + ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'],
  link_depends: 'exports.map',
  dependencies: fake_driver_deps,
)
