dl_dep = cpp.find_library('dl', required: false)

# The interpreters have no sanitizer's runtime, so what they load cannot use one.
python_probe = shared_library(
  'probe',
  'probe.cpp',
  get_option('b_sanitize') == 'none' ? [] : python_walker_sources,
  dependencies: [python_walker_dep, dependency('threads'), dl_dep],
  link_args: '-Wl,--hash-style=sysv',
  override_options: ['b_sanitize=none'],
)
python_embedder = executable(
  'embedder',
  'embedder.cpp',
  link_with: python_probe,
  dependencies: dl_dep,
  override_options: ['b_sanitize=none'],
)
python_read_stacks = executable('read_stacks', 'read_stacks.cpp', dependencies: collect_python_dep)

test(
  'python-units',
  executable('units_test', 'units_test.cpp', dependencies: [collect_python_dep, gtest_dep]),
  env: {'PROBE': python_probe.full_path()},
  depends: python_probe,
  suite: 'python',
)

test(
  'python-interpreters',
  python,
  args: ['-m', 'pytest', '-q', '-rs', '-p', 'no:cacheprovider', meson.current_source_dir()],
  env: {
    'PROBE': python_probe.full_path(),
    'EMBEDDER': python_embedder.full_path(),
    'READ_STACKS': python_read_stacks.full_path(),
  },
  depends: [python_probe, python_embedder, python_read_stacks],
  suite: 'python',
  timeout: 300,
)
