// Feature maps and their sums.
#include "bindings/runner.hpp"
#include "cpu/feature_sums.hpp"

namespace flashmmd::bindings {
namespace {

using namespace cpu;

// (lowest, gain, blocks)
using CodingTuples = std::vector<std::tuple<double, double, int64_t>>;

template <class Work>
Array<uint16_t> collect_codes(int64_t blocks, int64_t rows, Work work) {
  Array<uint16_t> codes({blocks, round_up(rows, kWordRows), int64_t(kBlockFeatures)});
  uint16_t* out = codes.mutable_data();
  without_gil([&] { work(out); });
  return codes;
}

Array<uint16_t> code_landmarks(const Runner& runner, const py::array& panels, int64_t rows,
                               const py::array& landmark_panels, int64_t landmark_rows,
                               const KernelTuples& tuples, const CodingTuples& codings) {
  const PointsView points = points_of(panels, rows), landmarks = points_of(landmark_panels, landmark_rows);
  require_same_kind(points, landmarks);
  require(landmarks.rows % kBlockFeatures == 0, "the landmarks must fill whole blocks");
  require(codings.size() == tuples.size(), "each kernel needs a coding");
  std::vector<LandmarkFeatures> kernels;
  int64_t all_blocks = 0;
  for (const auto& kernel : to_bank(tuples)) {
    const auto& [lowest, gain, blocks] = codings[kernels.size()];
    require(blocks > 0 && blocks <= landmarks.rows / kBlockFeatures, "blocks out of range");
    kernels.push_back({{kernel, lowest, gain}, blocks});
    all_blocks += blocks;
  }
  return collect_codes(all_blocks, rows, [&](uint16_t* out) {
    landmark_codes(runner.context, points, landmarks, kernels, out);
  });
}

Array<uint16_t> code_waves(const Runner& runner, const py::array& panels, int64_t rows,
                           const py::array& frequency_panels, int64_t frequency_rows,
                           const std::vector<double>& turns) {
  const PointsView points = points_of(panels, rows),
                   frequencies = points_of(frequency_panels, frequency_rows);
  require_same_kind(points, frequencies);
  require(frequencies.rows % kBlockWaves == 0, "the frequencies must fill whole blocks");
  return collect_codes(int64_t(turns.size()) * (frequencies.rows / kBlockWaves), rows,
                       [&](uint16_t* out) { wave_codes(runner.context, points, frequencies, turns, out); });
}

void add_sums(const Runner& runner, const Array<uint16_t>& codes, const Array<uint64_t>& words,
              py::array& totals) {
  // Not an Array, as a converted copy would swallow the sums.
  if (!is_plain(totals) || !totals.dtype().equal(py::dtype::of<int64_t>())) {
    throw py::type_error("the totals must be contiguous, aligned int64");
  }
  require(codes.ndim() == 3 && codes.size() > 0 && codes.shape(1) % kWordRows == 0 &&
              codes.shape(2) == kBlockFeatures,
          "codes must be in blocks of 32 features and words of 64 rows");
  const int64_t blocks = codes.shape(0), rows = codes.shape(1);
  const LabelsView labels = labels_of(words, rows);
  require(labels.count > 0 && shape_of(totals) == Shape{blocks, labels.count, kBlockFeatures},
          "the totals do not match the codes and labels");
  auto* out = static_cast<int64_t*>(totals.mutable_data());
  without_gil([&] { add_marked_sums(runner.context, codes.data(), blocks, rows / kWordRows, labels, out); });
}

}  // namespace

void bind_features(RunnerClass& runner) {
  runner.def("landmark_codes", code_landmarks)
      .def("wave_codes", code_waves)
      .def("add_marked_sums", add_sums, py::arg("codes"), py::arg("words"), py::arg("totals"));
}

}  // namespace flashmmd::bindings
