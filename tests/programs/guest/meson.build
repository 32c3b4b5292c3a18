work_library = shared_library(
  'work', 'work.cpp',
  link_with: fake_driver,
  link_args: program_link_args,
  dependencies: program_deps,
  override_options: program_options,
)

foreach name : ['guest', 'habits', 'lives', 'sleepers']
  test_programs += executable(
    name, name + '.cpp',
    link_with: [work_library, fake_driver],
    link_args: program_link_args,
    export_dynamic: true,
    dependencies: program_deps,
    override_options: program_options,
  )
endforeach

foreach name : ['errands', 'hook', 'stub']
  test_programs += shared_module(name, name + '.cpp', dependencies: program_deps, override_options: program_options)
endforeach
