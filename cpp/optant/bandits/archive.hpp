// A strategy's state as named arrays. One function lists the parts, for writing and for reading alike.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "optant/support/generator.hpp"

namespace optant::bandits {

// The names are part of the file format.
class Archive {
 public:
  template <class T>
  using Arrays = std::map<std::string, std::vector<T>>;

  bool reading = false;
  std::tuple<Arrays<double>, Arrays<std::uint64_t>> parts;

  // T is double or std::uint64_t. Reading sets the size.
  template <class T>
  void keep(const std::string& name, std::vector<T>& values) {
    auto& arrays = std::get<Arrays<T>>(parts);
    require(!reading || arrays.contains(name), name);
    reading ? values = arrays[name] : arrays[name] = values;
  }

  template <class T>
  void keep(const std::string& name, std::span<T> values) {
    std::vector<T> kept(values.begin(), values.end());
    keep(name, kept);
    require(kept.size() == values.size(), name);
    std::ranges::copy(kept, values.begin());
  }

  void keep(const std::string& name, double& value) { keep(name, std::span(&value, 1)); }
  void keep(const std::string& name, std::uint64_t& value) { keep(name, std::span(&value, 1)); }

  void keep(const std::string& name, random::Generator<>& generator) {
    std::uint64_t words[] = {generator.a, generator.b, generator.c, generator.d};
    keep(name, std::span<std::uint64_t>(words));
    generator = {words[0], words[1], words[2], words[3]};
  }

  // A file may hold anything, so whatever serves as an index is checked.
  static void require(bool sound, const std::string& name) {
    if (!sound) throw std::invalid_argument("the saved agent is damaged, in its part '" + name + "'");
  }
};

}  // namespace optant::bandits
