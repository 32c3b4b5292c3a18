project(
  'cuhang', 'cpp',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=2'],
)

cpp = meson.get_compiler('cpp')
python = find_program('python3')
root_includes = include_directories('shim', 'tools')
add_project_arguments('-DCUHANG_VERSION="@0@"'.format(meson.project_version()), '-Wno-missing-field-initializers', language: 'cpp')

subdir('shim/python')
subdir('tools')
if get_option('tests')
  subdir('tests')
endif
