table_text = ''
foreach table : call_tables
  table_text += fs.read(table)
endforeach
configure_file(input: 'call_tables.hpp.in', output: 'call_tables.hpp', configuration: {'TABLES': table_text})

redact_parts = [diagnose_dep, collect_dep]
redact_dep = declare_dependency(
  dependencies: redact_parts,
  link_with: static_library(
    'redact', 'aliases.cpp', 'allow_list.cpp', 'code.cpp', 'redact.cpp', 'shapes.cpp',
    dependencies: redact_parts,
    override_options: folder_options,
  ),
)
