// Stand-ins for private names. They are numbered as they are met, so nothing about a name can be worked out from one.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace cuhang::redact {

class Aliases {
 public:
  // "host_2". An empty name stays empty.
  std::string of(const std::string& noun, const std::string& name);

  // The same for every spelling of a function, whichever noun was used for it first. "kernel_1<2>" is its second
  // instance or scope.
  std::string of_function(const std::string& noun, const std::string& symbol);

  // Each alias with what it stands for, in the order in which they were given out.
  [[nodiscard]] const std::vector<std::pair<std::string, std::string>>& key() const { return key_; }

 private:
  std::string fresh(const std::string& noun);

  std::map<std::pair<std::string, std::string>, std::string> names_;
  std::map<std::string, std::string> functions_;
  std::map<std::string, std::size_t> counts_;
  std::vector<std::pair<std::string, std::string>> key_;
};

}  // namespace cuhang::redact
