// Random labellings.
#include "bindings/runner.hpp"
#include "cpu/labellings.hpp"

namespace flashmmd::bindings {
namespace {

using namespace cpu;

// Runs draw(words) without the GIL, then puts the observed labelling in its place.
template <class Draw>
Array<uint64_t> draw_labels(const RandomLabels& request, int64_t rows, Draw draw) {
  const int64_t per_labelling = ceil_div(rows, kWordRows), count = request.range.count;
  Array<uint64_t> words({per_labelling, count});
  uint64_t* out = words.mutable_data();
  without_gil([&] { draw(out); });
  for (int64_t w = 0; request.range.first == 0 && w < per_labelling; ++w)
    out[w * count] = request.observed[w];
  return words;
}

Array<uint64_t> random_labels(const Runner& runner, uint64_t key, int64_t first, int64_t count, int64_t rows,
                              const Array<uint64_t>& observed, const std::optional<Array<uint32_t>>& seats) {
  const RandomLabels request = to_random_labels(key, first, count, rows, observed, seats);
  return draw_labels(request, rows, [&](uint64_t* out) {
    request.seats ? draw_pair_swaps(runner.context, request.range, rows, request.seats, out)
                  : draw_permutations(runner.context, request.range, rows, request.marked, out);
  });
}

Array<uint64_t> stratified_labels(const Runner& runner, uint64_t key, int64_t first, int64_t count,
                                  const Array<uint32_t>& unit_of_row, const Array<int64_t>& starts,
                                  const Array<int64_t>& marked_units, const Array<uint64_t>& observed) {
  const Strata strata{unit_of_row.size(), marked_units.size(), unit_of_row.data(), starts.data(),
                      marked_units.data()};
  const RandomLabels request = to_random_labels(key, first, count, strata.rows, observed, std::nullopt);
  require(starts.size() == strata.size + 1 && strata.starts[0] == 0 && all_below(starts, strata.rows + 1) &&
              all_below(unit_of_row, strata.starts[strata.size]),
          "the strata do not match the units");
  for (int64_t s = 0; s < strata.size; ++s) {
    require(strata.marked_units[s] >= 0 && strata.marked_units[s] <= strata.starts[s + 1] - strata.starts[s],
            "more units are marked than exist");
  }
  return draw_labels(request, strata.rows,
                     [&](uint64_t* out) { draw_stratified(runner.context, request.range, strata, out); });
}

Array<uint16_t> marks_by_block(const Runner& runner, uint64_t key, int64_t count, int64_t rows,
                               const Array<uint64_t>& observed) {
  const RandomLabels request = to_random_labels(key, 0, count, rows, observed, std::nullopt);
  Array<uint16_t> marks({ceil_div(rows, kLabelBlockRows), count});
  uint16_t* out = marks.mutable_data();
  without_gil([&] { share_marks(runner.context, request.range, rows, request.marked, out); });
  return marks;
}

// The permutations from number `first` on, of the blocks from `first_block` on.
Array<uint64_t> labels_of_blocks(const Runner& runner, uint64_t key, int64_t first, int64_t first_block,
                                 int64_t rows, const Array<uint16_t>& marks) {
  require(rows > 0 && rows <= kMostRows && first_block >= 0 && marks.ndim() == 2 &&
              marks.shape(0) == ceil_div(rows, kLabelBlockRows),
          "the marks do not match the rows");
  const int64_t count = marks.shape(1);
  require(first >= 0 && count > 0 && count <= UINT32_MAX - first, "labellings out of range");
  for (int64_t i = 0; i < marks.size(); ++i) {
    require(marks.data()[i] <= label_block_rows(rows, i / count), "more rows are marked than exist");
  }
  Array<uint64_t> words({ceil_div(rows, kWordRows), count});
  uint64_t* out = words.mutable_data();
  without_gil(
      [&] { draw_blocks(runner.context, {key, first, count}, first_block, rows, marks.data(), out); });
  return words;
}

}  // namespace

void bind_labels(RunnerClass& runner) {
  runner.def("random_labels", random_labels)
      .def("stratified_labels", stratified_labels)
      .def("marks_by_block", marks_by_block)
      .def("labels_of_blocks", labels_of_blocks);
}

}  // namespace flashmmd::bindings
