#include "cpu/isa.hpp"

#include <stdexcept>
#include <utility>

namespace flashmmd::cpu {

namespace baseline {
extern const Routines routines;
}
namespace avx2 {
extern const Routines routines;
}
namespace avx512 {
extern const Routines routines;
}

namespace {

std::vector<std::pair<std::string, const Routines*>> usable() {
  std::vector<std::pair<std::string, const Routines*>> sets{{"baseline", &baseline::routines}};
#ifdef FLASHMMD_X86
  // These also check that the operating system saves the wide registers.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) {
    return sets;
  }
  sets.emplace_back("avx2", &avx2::routines);
#ifndef FLASHMMD_EMULATE_AVX512
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl")) {
    return sets;
  }
#endif
  sets.emplace_back("avx512", &avx512::routines);
#endif
  return sets;
}

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const auto& set : usable()) names.push_back(set.first);
  return names;
}

const Routines& routines_for(const std::string& name) {
  for (const auto& set : usable()) {
    if (set.first == name) return *set.second;
  }
  throw std::invalid_argument("instruction set not available: " + name);
}

}  // namespace flashmmd::cpu
