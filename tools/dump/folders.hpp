// Reaches the folders that dumps are written to, by no link that another user could have planted.
#pragma once

#include <filesystem>

namespace cuhang::dump {

// Whatever becomes of its name, files go into the folder that was opened.
class Folder {
 public:
  enum class IfMissing { fail, make };

  // Throws an Error that gives only the cause.
  explicit Folder(const std::filesystem::path& path, IfMissing if_missing = IfMissing::fail);
  ~Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;

  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

}  // namespace cuhang::dump
