test(
  'table', python,
  args: ['-m', 'pytest', '-q', '-ra', '-p', 'no:cacheprovider', meson.current_source_dir()],
  env: {'TOOLKIT_HEADERS': toolkit_root / 'include', 'CXX': ' '.join(cpp.cmd_array()), 'PYTHONDONTWRITEBYTECODE': '1'},
  timeout: 300,
  suite: 'table',
)
