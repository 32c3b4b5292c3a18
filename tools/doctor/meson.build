doctor_parts = [diagnose_dep, render_dep, collect_dep]
doctor_dep = declare_dependency(
  dependencies: doctor_parts,
  link_with: static_library(
    'doctor', 'cuda.cpp', 'installation.cpp', 'needs.cpp', 'program.cpp', 'steps.cpp', 'trial.cpp',
    dependencies: doctor_parts,
    override_options: folder_options,
  ),
)
