#include "cpu/isa.hpp"

#include <stdexcept>
#include <utility>

#ifdef FLASHMMD_X86
#include <cpuid.h>
#endif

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
namespace neon {
extern const Routines routines;
}

namespace {

#ifdef FLASHMMD_X86
#ifdef FLASHMMD_EMULATE_AVX512
constexpr bool kEmulatesAvx512 = true;
#else
constexpr bool kEmulatesAvx512 = false;
#endif

bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// The widest usable vectors, in bytes. __builtin_cpu_supports needs a library that Clang on Windows omits.
int widest_vectors() {
  unsigned a = 0, b = 0, c = 0, d = 0;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return 16;
  if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has_all(b, bit_AVX2 | bit_BMI2)) return 16;
  constexpr unsigned kAvxState = 0x06, kAvx512State = 0xE6;
  unsigned saved_by_system = 0;
  asm volatile("xgetbv" : "=a"(saved_by_system), "=d"(d) : "c"(0));
  if (!has_all(saved_by_system, kAvxState)) return 16;
  const bool has_avx512 = has_all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL) &&
                          has_all(saved_by_system, kAvx512State);
  return has_avx512 || kEmulatesAvx512 ? 64 : 32;
}
#endif

std::vector<std::pair<std::string, const Routines*>> usable() {
  std::vector<std::pair<std::string, const Routines*>> sets{{"baseline", &baseline::routines}};
#if defined(FLASHMMD_X86)
  static const int bytes = widest_vectors();  // once, as a virtual machine traps cpuid
  if (bytes >= 32) sets.emplace_back("avx2", &avx2::routines);
  if (bytes >= 64) sets.emplace_back("avx512", &avx512::routines);
#elif defined(FLASHMMD_AARCH64)
  sets.emplace_back("neon", &neon::routines);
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
