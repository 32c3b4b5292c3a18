dump_sources = files(
  'files.cpp', 'folders.cpp', 'json.cpp', 'limits.cpp', 'names.cpp', 'origins.cpp', 'owners.cpp', 'quantities.cpp',
)
dump_dep = declare_dependency(
  include_directories: root_includes,
  dependencies: fmt_dep,
  link_with: static_library(
    'dump', dump_sources,
    include_directories: root_includes,
    dependencies: [fmt_dep, dependency('nlohmann_json')],
    override_options: folder_options,
  ),
)
