#include "collect/native/module_finder.hpp"

#include <algorithm>
#include <filesystem>

#include "collect/native/tasks.hpp"

namespace cuhang::collect::native {
namespace {

constexpr const char* debug_folder = "/usr/lib/debug";

std::unique_ptr<ElfFile> of_same_build(std::unique_ptr<ElfFile> file, const dump::Module& module) {
  return file && file->build_id() == module.build_id ? std::move(file) : nullptr;
}

}  // namespace

std::vector<std::string> file_roots(pid_t pid) {
  if (pid == 0) return {""};
  return {proc_path(living_task(pid), "root"), ""};
}

ModuleFinder::ModuleFinder(pid_t pid, std::int64_t began) : began_(began), roots_(file_roots(pid)) {
  if (pid == 0) return;
  task_ = living_task(pid);
  loaded_ = loaded_modules(pid);
}

ModuleFiles ModuleFinder::find(const dump::Module& module) const {
  ModuleFiles files{.binary = find_binary(module)};
  if (files.binary && files.binary->has_debug_info()) return files;
  files.debug = find_debug_by_id(module);
  if (!files.debug && files.binary) files.debug = find_debug_by_link(module, *files.binary);
  return files;
}

// The loader's name for a module may be a symbolic link, whereas the kernel's is not.
const LoadedModule* ModuleFinder::find_loaded(const dump::Module& module) const {
  const auto found = std::find_if(loaded_.begin(), loaded_.end(), [&](const LoadedModule& loaded) {
    return loaded.build_id == module.build_id && (!module.build_id.empty() || loaded.path == module.path);
  });
  return found == loaded_.end() ? nullptr : &*found;
}

std::vector<std::string> ModuleFinder::binary_paths(const dump::Module& module) const {
  std::vector<std::string> paths;
  if (const LoadedModule* loaded = find_loaded(module)) {
    paths.push_back(proc_path(task_, "map_files/" + loaded->mapped_file));
    // Unlike map_files, this reaches a deleted program without privilege.
    const std::string program = proc_path(task_, "exe");
    if (read_link(program) == loaded->path + (loaded->deleted ? " (deleted)" : "")) paths.push_back(program);
    // Without a build id nothing would tell the module from the file that replaced it.
    if (loaded->deleted && module.build_id.empty()) return paths;
    for (const std::string& root : roots_) paths.push_back(root + loaded->path);
  }
  for (const std::string& root : roots_) paths.push_back(root + module.path);
  return paths;
}

std::unique_ptr<ElfFile> ModuleFinder::find_binary(const dump::Module& module) const {
  if (module.path == "[vdso]") return read_vdso(module);
  // With neither a build id nor a mapping to go by, only a file that has not changed since the start is the module.
  const std::int64_t latest = module.build_id.empty() && find_loaded(module) == nullptr ? began_ : never;
  for (const std::string& path : binary_paths(module)) {
    auto file = of_same_build(ElfFile::open(path), module);
    if (file && file->times().changed <= latest) return file;
  }
  return nullptr;
}

std::unique_ptr<ElfFile> ModuleFinder::read_vdso(const dump::Module& module) const {
  constexpr std::uint64_t max_size = 1 << 20;
  const LoadedModule* loaded = find_loaded(module);
  if (loaded == nullptr) return nullptr;
  std::vector<char> image(std::min(loaded->end - loaded->begin, max_size));
  image.resize(Memory(task_).read_some(loaded->begin, image.data(), image.size()));
  return of_same_build(ElfFile::from_image(std::move(image)), module);
}

std::unique_ptr<ElfFile> ModuleFinder::find_debug_by_id(const dump::Module& module) const {
  const std::string& id = module.build_id;
  if (id.size() <= 2) return nullptr;
  const std::string path = std::string(debug_folder) + "/.build-id/" + id.substr(0, 2) + "/" + id.substr(2) + ".debug";
  for (const std::string& root : roots_) {
    if (auto file = of_same_build(ElfFile::open(root + path), module)) return file;
  }
  return nullptr;
}

std::unique_ptr<ElfFile> ModuleFinder::find_debug_by_link(const dump::Module& module, const ElfFile& binary) const {
  const auto link = binary.debug_link();
  if (!link) return nullptr;
  const std::string folder = std::filesystem::path(module.path).parent_path().string() + "/";
  for (const std::string& path :
       {folder + link->name, folder + ".debug/" + link->name, debug_folder + folder + link->name}) {
    for (const std::string& root : roots_) {
      auto file = of_same_build(ElfFile::open(root + path), module);
      if (!file || !file->has_debug_info()) continue;
      // The checksum means reading the whole file, so it serves only where there is no build id.
      if (!module.build_id.empty() || file->checksum() == link->checksum) return file;
    }
  }
  return nullptr;
}

}  // namespace cuhang::collect::native
