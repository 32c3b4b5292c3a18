python_probe = shared_library('probe', 'probe.cpp', dependencies: [python_walker_dep, dependency('threads'), cpp.find_library('dl')])

test(
  'python-interpreters',
  python,
  args: ['-m', 'pytest', '-q', '-rs', '-p', 'no:cacheprovider', meson.current_source_dir()],
  env: {'PROBE': python_probe.full_path()},
  depends: python_probe,
  suite: 'python',
  timeout: 300,
)
