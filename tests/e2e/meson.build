# The tests mostly wait, so more workers than processors still pays.
test(
  'end to end', python,
  args: [
    '-m', 'pytest', '-q', '-ra', '-n', '10', '-p', 'no:cacheprovider',
    meson.current_source_dir(), '--build=' + meson.project_build_root(),
  ],
  env: {'PYTHONDONTWRITEBYTECODE': '1'},
  is_parallel: false,
  timeout: 600,
  suite: 'e2e',
)
