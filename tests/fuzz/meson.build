fuzz_targets = {
  'core': [],
  'dump': [],
  'python': ['mutate_lines.cpp', 'python_image.cpp'],
  'record': ['mutate_lines.cpp'],
}

# scripts/fuzz builds them, and scripts/sanitize checks that they link. Any other build only declares them, for scripts/lint.
foreach name, more : fuzz_targets
  executable(
    name, name + '.cpp', more,
    dependencies: [collect_dep, redact_dep, render_dep],
    link_args: '-fsanitize=fuzzer',
    build_by_default: false,
  )
endforeach
executable('python_seed', 'python_seed.cpp', 'python_image.cpp', dependencies: collect_python_dep, build_by_default: false)
