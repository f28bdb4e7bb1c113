#include "library/labellings.hpp"

#include <algorithm>

#include "cpu/labellings.hpp"

namespace flashmmd::library {
namespace {

template <class IsMarked>
void write_labelling(int64_t rows, IsMarked is_marked, uint64_t* words, int64_t stride) {
  for (int64_t first = 0; first < rows; first += kWordRows) {
    uint64_t word = 0;
    for (int bit = 0; bit < kWordRows && first + bit < rows; ++bit)
      word |= uint64_t(is_marked(first + bit)) << bit;
    words[first / kWordRows * stride] = word;
  }
}

}  // namespace

Labellings random_labellings(int64_t rows, int64_t marked, int64_t resamples, uint64_t seed) {
  return {resamples + 1, [=](const cpu::Context& context, int64_t first, int64_t size, uint64_t* words) {
            cpu::draw_permutations(context, {seed, first, size}, rows, marked, words);
            if (first == 0) write_labelling(rows, [&](int64_t row) { return row < marked; }, words, size);
          }};
}

std::optional<Labellings> all_labellings(int64_t rows, int64_t marked, int64_t at_most) {
  int64_t count = 1;
  for (int64_t i = 0; i < marked; ++i) {
    count = count * (rows - i) / (i + 1);  // it only grows, as marked <= rows / 2
    if (count > at_most) return std::nullopt;
  }
  std::vector<char> marks(rows);
  std::fill_n(marks.begin(), marked, 1);
  return Labellings{count, [=](const cpu::Context&, int64_t, int64_t size, uint64_t* words) mutable {
                      for (int64_t b = 0; b < size; ++b) {
                        write_labelling(rows, [&](int64_t row) { return marks[row]; }, words + b, size);
                        std::prev_permutation(marks.begin(), marks.end());
                      }
                    }};
}

Labellings given_labellings(const std::vector<std::vector<bool>>& labellings) {
  return {int64_t(labellings.size()), [&](const cpu::Context&, int64_t first, int64_t size, uint64_t* words) {
            for (int64_t b = 0; b < size; ++b) {
              const std::vector<bool>& labels = labellings[first + b];
              const auto rows = int64_t(labels.size());
              const bool rarer = std::count(labels.begin(), labels.end(), true) <= rows / 2;
              write_labelling(rows, [&](int64_t row) { return labels[row] == rarer; }, words + b, size);
            }
          }};
}

}  // namespace flashmmd::library
