#include "cpu/neighbours.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

namespace flashmmd::cpu {
namespace {

constexpr int64_t kSpreadRows = 64;
constexpr int64_t kSubtreeRows = 1 << 14;  // so many stay in cache, and go to one thread

// An entry is a sort key above a row number, which breaks ties.
struct Node {
  uint64_t* entries;
  int64_t size;
};

uint32_t sort_key(float value) {
  uint32_t bits;
  std::memcpy(&bits, &value, sizeof(bits));
  return bits >> 31 ? ~bits : bits | 1u << 31;
}

struct Tree {
  const float* coordinates;
  int64_t dims, leaf_rows;

  const float* row_of(uint64_t entry) const { return coordinates + uint32_t(entry) * dims; }

  // By the mean absolute difference between some rows, which outliers sway less than a variance.
  int64_t widest_axis(const Node& node) const {
    std::vector<float> spread(dims);
    const int64_t half = node.size / 2, step = std::max<int64_t>(1, half / kSpreadRows);
    for (int64_t i = 0; i < half; i += step) {
      const float *a = row_of(node.entries[i]), *b = row_of(node.entries[half + i * 7919 % half]);
      for (int64_t k = 0; k < dims; ++k) spread[k] += std::fabs(a[k] - b[k]);
    }
    return std::max_element(spread.begin(), spread.end()) - spread.begin();
  }

  void split(const Node& node, Node* children) const {
    const int64_t axis = widest_axis(node), left = int64_t(1) << (63 - __builtin_clzll(node.size - 1));
    for (uint64_t* entry = node.entries; entry < node.entries + node.size; ++entry) {
      *entry = uint64_t(sort_key(row_of(*entry)[axis])) << 32 | uint32_t(*entry);
    }
    std::nth_element(node.entries, node.entries + left, node.entries + node.size);
    children[0] = {node.entries, left};
    children[1] = {node.entries + left, node.size - left};
  }

  void split_to_leaves(const Node& node) const {
    if (node.size <= leaf_rows) return;
    Node children[2];
    split(node, children);
    for (const Node& child : children) split_to_leaves(child);
  }
};

// Not the builtin, which is a function call on the baseline instruction set.
uint64_t count_bits(uint64_t word) {
  word -= word >> 1 & 0x5555555555555555;
  word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
  return ((word + (word >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56;
}

}  // namespace

void nearby_order(const Context& context, const float* coordinates, int64_t rows, int64_t dims,
                  int64_t leaf_rows, int64_t* order) {
  const Tree tree{coordinates, dims, leaf_rows};
  for (int64_t i = 0; i < rows; ++i) order[i] = i;
  std::vector<Node> level{{reinterpret_cast<uint64_t*>(order), rows}};
  while (!level.empty()) {
    std::vector<Node> next(2 * level.size());
    parallel_for(context, int64_t(level.size()), [&](int64_t n, int) {
      const bool is_large = level[n].size > std::max(kSubtreeRows, leaf_rows);
      is_large ? tree.split(level[n], &next[2 * n]) : tree.split_to_leaves(level[n]);
    });
    next.erase(std::remove_if(next.begin(), next.end(), [](const Node& node) { return node.size == 0; }),
               next.end());
    level = std::move(next);
  }
  for (int64_t i = 0; i < rows; ++i) order[i] = uint32_t(order[i]);
}

void cell_marks(const Context& context, const LabelsView& labels, int64_t words, int64_t cell_words,
                double* marks) {
  parallel_for(context, ceil_div(words, cell_words), [&](int64_t cell, int) {
    double* own = marks + cell * labels.count;
    std::fill_n(own, labels.count, 0.0);
    for (int64_t w = cell * cell_words; w < std::min(words, (cell + 1) * cell_words); ++w) {
      for (int64_t b = 0; b < labels.count; ++b)
        own[b] += int(count_bits(labels.words[w * labels.count + b]));
    }
  });
}

}  // namespace flashmmd::cpu
