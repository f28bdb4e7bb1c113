#include "cpu/buffer.hpp"

#include <cstdlib>
#include <cstring>
#include <new>

#include "cpu/routines.hpp"

#ifdef __linux__
#define FLASHMMD_HUGE_PAGES
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace flashmmd::cpu {
namespace {

void* align(void* block, size_t alignment) {
  return reinterpret_cast<void*>(round_up(reinterpret_cast<uintptr_t>(block), alignment));
}

}  // namespace

int64_t last_cache_bytes() {
#ifdef _SC_LEVEL3_CACHE_SIZE
  static const int64_t bytes = larger(sysconf(_SC_LEVEL3_CACHE_SIZE), 0L);
  return bytes;
#else
  return 0;
#endif
}

std::unique_ptr<void, Release> allocate_zeroed(size_t bytes) {
#ifdef __SANITIZE_ADDRESS__
  // AddressSanitizer sees overruns only on the heap, and only beyond the bytes that were asked for.
  void* exact = nullptr;
  if (posix_memalign(&exact, kLineBytes, bytes) != 0) throw std::bad_alloc();
  return {std::memset(exact, 0, bytes), Release{exact, 0}};
#endif
#ifdef FLASHMMD_HUGE_PAGES
  // Faulting in small pages would take most of a small test's time, and bins are visited all over a buffer.
  constexpr size_t kHugePage = size_t(2) << 20;
  if (bytes >= kHugePage / 2) {
    const size_t used = round_up(bytes, kHugePage), mapped = used + kHugePage;
    void* block = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) throw std::bad_alloc();
    madvise(align(block, kHugePage), used, MADV_HUGEPAGE);  // only a hint
    return {align(block, kHugePage), Release{block, mapped}};
  }
#endif
  void* block = std::calloc(bytes + kLineBytes, 1);
  if (!block) throw std::bad_alloc();
  return {align(block, kLineBytes), Release{block, 0}};
}

void Release::operator()(void*) const {
#ifdef FLASHMMD_HUGE_PAGES
  if (mapped_bytes > 0) {
    munmap(block, mapped_bytes);
    return;
  }
#endif
  std::free(block);
}

}  // namespace flashmmd::cpu
