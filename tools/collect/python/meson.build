collect_python_deps = [native_dep, python_walker_dep]

collect_python_dep = declare_dependency(
  link_with: static_library(
    'collect_python',
    files(
      'exceptions.cpp', 'exports.cpp', 'gil.cpp', 'merge.cpp', 'pytest.cpp', 'runtime.cpp', 'stack.cpp', 'states.cpp',
      'threads.cpp',
    ),
    dependencies: collect_python_deps,
    override_options: folder_options,
  ),
  dependencies: collect_python_deps,
)
