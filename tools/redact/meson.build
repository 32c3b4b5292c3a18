table_text = ''
foreach table : call_tables
  table_text += fs.read(table)
endforeach
configure_file(input: 'call_tables.hpp.in', output: 'call_tables.hpp', configuration: {'TABLES': table_text})

redact_dep = declare_dependency(
  dependencies: diagnose_dep,
  link_with: static_library(
    'redact', 'aliases.cpp', 'allow_list.cpp', 'code.cpp', 'redact.cpp', 'shapes.cpp',
    dependencies: diagnose_dep,
    override_options: folder_options,
  ),
)
