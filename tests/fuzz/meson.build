fuzz_targets = {
  'core': [],
  'dump': [],
  'python': ['mutate_lines.cpp', 'python_image.cpp'],
  'record': ['mutate_lines.cpp'],
}

# scripts/fuzz builds them. Any other build only declares them, so that scripts/lint can compile them.
foreach name, more : fuzz_targets
  executable(
    name, name + '.cpp', more,
    dependencies: [redact_dep, render_dep],
    link_args: '-fsanitize=fuzzer',
    build_by_default: false,
  )
endforeach
executable('python_seed', 'python_seed.cpp', 'python_image.cpp', dependencies: collect_python_dep, build_by_default: false)
