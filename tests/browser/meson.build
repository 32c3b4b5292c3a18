# In one process, so that Chromium starts once.
test(
  'pages in a browser', python,
  args: ['-m', 'pytest', '-q', '-ra', '-p', 'no:cacheprovider', meson.current_source_dir(), '--build=' + meson.project_build_root()],
  env: {'PYTHONDONTWRITEBYTECODE': '1'},
  timeout: 600,
  suite: 'browser',
)
