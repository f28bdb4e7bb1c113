#include "cpu/midranks.hpp"

#include <cstring>
#include <numeric>
#include <utility>
#include <vector>

#include "cpu/buffer.hpp"

namespace flashmmd::cpu {
namespace {

constexpr int kDigitBits = 11, kDigits = 1 << kDigitBits;

template <class Key>
struct Entry {
  Key key;  // in the order of the values
  uint32_t row;
};

// A radix sort, which skips the digits that all keys share. Returns whichever of the two holds the result.
template <class Key>
const Entry<Key>* sorted(Entry<Key>* entries, Entry<Key>* spare, int64_t size) {
  constexpr int kPlaces = (8 * sizeof(Key) + kDigitBits - 1) / kDigitBits;
  const auto digit = [](Key key, int place) { return key >> (place * kDigitBits) & (kDigits - 1); };
  std::vector<uint32_t> counts(kPlaces * kDigits);
  for (int64_t i = 0; i < size; ++i) {
    for (int place = 0; place < kPlaces; ++place) ++counts[place * kDigits + digit(entries[i].key, place)];
  }
  for (int place = 0; place < kPlaces; ++place) {
    uint32_t* next = &counts[place * kDigits];
    if (next[digit(entries[0].key, place)] == size) continue;
    std::exclusive_scan(next, next + kDigits, next, 0u);
    for (int64_t i = 0; i < size; ++i) spare[next[digit(entries[i].key, place)]++] = entries[i];
    std::swap(entries, spare);
  }
  return entries;
}

template <class Key, class T>
void rank_all(const Context& context, const T* values, int64_t variables, int64_t rows, float* shares) {
  constexpr Key kSign = Key(1) << (8 * sizeof(Key) - 1);
  std::vector<Buffer<Entry<Key>>> workspaces(context.threads);
  parallel_for(context, variables, [&](int64_t variable, int worker) {
    if (!workspaces[worker]) workspaces[worker] = Buffer<Entry<Key>>(2 * rows);
    Entry<Key>* entries = workspaces[worker].data();
    for (int64_t row = 0; row < rows; ++row) {
      Key bits;
      std::memcpy(&bits, values + variable * rows + row, sizeof(bits));
      entries[row] = {bits & kSign ? Key(0) - bits : bits | kSign, uint32_t(row)};  // both zeros alike
    }
    const Entry<Key>* ascending = sorted(entries, entries + rows, rows);
    for (int64_t start = 0, stop = 0; start < rows; start = stop) {
      while (stop < rows && ascending[stop].key == ascending[start].key) ++stop;
      const auto share = float(double(start + stop) / 2 / double(rows));
      for (int64_t i = start; i < stop; ++i) shares[variable * rows + ascending[i].row] = share;
    }
  });
}

}  // namespace

void midranks(const Context& context, const float* values, int64_t variables, int64_t rows, float* shares) {
  rank_all<uint32_t>(context, values, variables, rows, shares);
}

void midranks(const Context& context, const double* values, int64_t variables, int64_t rows, float* shares) {
  rank_all<uint64_t>(context, values, variables, rows, shares);
}

}  // namespace flashmmd::cpu
