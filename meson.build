project(
  'cuhang', 'cpp',
  version: '0.3.1',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=2'],
)

cpp = meson.get_compiler('cpp')
fs = import('fs')
python = find_program('python3')
root_includes = include_directories('shim', 'tools')
add_project_arguments('-DCUHANG_VERSION="@0@"'.format(meson.project_version()), '-Wno-missing-field-initializers', language: 'cpp')

# Most of a file's compile time goes on headers and templates that its neighbours use too.
folder_options = get_option('whole_folders') ? ['unity=on', 'unity_size=1000'] : []
# A wheel has no folder for libraries, headers or manuals. What it holds as data lands in the prefix itself.
wheel = get_option('wheel')

subdir('shim')
subdir('tools')

tool = executable('cuhang', dependencies: cli_dep, link_args: '-Wl,--gc-sections', override_options: folder_options, install: true)

# The library carries the executable, so that it is enough by itself.
embedded = custom_target(input: tool, output: 'cuhang.embedded', command: [find_program('strip'), '-o', '@OUTPUT@', '@INPUT@'])
embedding = custom_target(
  input: ['shim/watchdog/executable.cpp.in', embedded],
  output: 'executable.cpp',
  command: ['cp', '@INPUT0@', '@OUTPUT@'],
)

# Assembly stays out of link-time optimisation, which cannot see the symbols in it.
assembly = static_library(
  'assembly', embedding, 'shim/hooks/dlsym_entry.cpp',
  pic: true,
  override_options: ['b_sanitize=none'],
)

library = shared_library(
  'cuhang', shim_sources,
  objects: assembly.extract_all_objects(recursive: false),
  cpp_args: shim_args + '-flto',
  link_args: shim_link_args + '-flto=auto',
  link_depends: generated[1],
  dependencies: shim_deps,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: wheel ? get_option('datadir') / 'lib' : get_option('libdir'),
)

subdir('scripts/packaging')

if get_option('tests')
  subdir('tests')
endif
