foreach name : ['scripted', 'soak']
  executable(
    name, name + '.cpp',
    link_with: fake_driver,
    link_args: program_link_args,
    dependencies: program_deps,
    override_options: program_options,
  )
endforeach
