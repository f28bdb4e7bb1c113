// Each launch sums some bands by column, then by segment, and then adds their outputs to the table.
#include <algorithm>
#include <numeric>
#include <optional>

#include "cuda/products.cuh"
#include "cuda/table_features.cuh"

namespace flashmmd::cuda {
namespace {

// The bands fix the order of the sums, so their size is the same on every device.
constexpr int64_t kBandRows = 1024;
constexpr int64_t kBandValues = int64_t(1) << 23;  // A band's columns times its features stay below this.
constexpr int64_t kMostTensorColumns = 1 << 14;
constexpr int64_t kLaunchBytes = int64_t(256) << 20;
constexpr int64_t kTotalColumns = 1024;   // Without cuts, the totals are gathered from runs of this many.
constexpr double kStepsPerReport = 1e12;  // Pairs times their coordinates and features: about 0.1 s.

// Item (band, feature, segment) writes by_segment in that order.
__global__ void segments_kernel(int64_t items, Bands bands, const int64_t* cuts, int64_t segments,
                                double* by_segment) {
  for_each_item(items, [&](int64_t item) {
    const int64_t segment = item % segments, line = item / segments;
    const Band& band = bands.list[line / bands.features];
    const double* sums = bands.sums + line * bands.width;
    const int64_t end = smaller(cuts[segment + 1], band.column_end) - band.column;
    double sum = 0;
#pragma unroll 8
    for (int64_t j = larger<int64_t>(cuts[segment] - band.column, 0); j < end; ++j) sum += sums[j];
    by_segment[item] = sum;
  });
}

__global__ void totals_kernel(int64_t items, const double* by_segment, int64_t segments, double* totals) {
  for_each_item(items, [&](int64_t line) {
    double sum = 0;
#pragma unroll 8
    for (int64_t segment = 0; segment < segments; ++segment) sum += by_segment[line * segments + segment];
    totals[line] = sum;
  });
}

struct TableView {
  double* values;
  int64_t rectangles, segments;
};

// Item (output, band, segment). A rectangle's first band in the launch adds all its bands, in their order.
// Without `by_segment`, the segments are the columns.
__global__ void outputs_kernel(int64_t items, Bands bands, const double* by_segment,
                               const TermOutput* outputs, TableView table) {
  for_each_item(items, [&](int64_t item) {
    const int64_t segment = item % table.segments, output = item / table.segments / bands.count;
    const int64_t first = item / table.segments % bands.count, rectangle = bands.list[first].rectangle;
    if (first > 0 && bands.list[first - 1].rectangle == rectangle) return;
    double& entry = table.values[(output * table.rectangles + rectangle) * table.segments + segment];
    for (int64_t b = first; b < bands.count && bands.list[b].rectangle == rectangle; ++b) {
      const Band& band = bands.list[b];
      if (by_segment) {
        entry +=
            outputs[output].of(by_segment + b * bands.features * table.segments + segment, table.segments);
      } else if (segment >= band.column && segment < band.column_end) {
        entry += outputs[output].of(bands.sums + b * bands.features * bands.width + (segment - band.column),
                                    bands.width);
      }
    }
  });
}

std::vector<Band> cut_into_bands(const TablePass& pass, int64_t features) {
  const int64_t fitting = std::max<int64_t>(kBandValues / features / kBlockThreads, 1) * kBlockThreads;
  const int64_t width = pass.uses_tensor_cores ? std::min(fitting, kMostTensorColumns) : fitting;
  std::vector<Band> bands;
  for (size_t number = 0; number < pass.rectangles.size(); ++number) {
    const Rectangle& whole = pass.rectangles[number];
    for (int64_t row = whole.row; row < whole.row_end; row += kBandRows) {
      const int64_t first = pass.pairs == Pairs::ascending ? std::max(whole.column, row) : whole.column;
      for (int64_t column = first; column < whole.column_end; column += width) {
        bands.push_back({{row, std::min(row + kBandRows, whole.row_end), column,
                          std::min(column + width, whole.column_end)},
                         int64_t(number)});
      }
    }
  }
  return bands;
}

// The terms, grouped by the kernel that sums them.
class TermLaunches {
 public:
  TermLaunches(const Session& session, const TermList& terms) : session_(session) {
    int64_t first_feature = 0;
    for (const Term& term : terms.terms()) {
      (term.kind == TermKind::moments ? moments_ : singles_)[int(term.kernel.measure)].push_back(
          {term, first_feature});
      first_feature += term.features;
    }
    for (int measure = 0; measure < kMeasureKinds; ++measure) {
      on_device_[measure].emplace(session, singles_[measure].size(), singles_[measure].data());
    }
  }

  template <class Source>
  void launch_all(const Bands& bands, const Source& source) const {
    const auto &of_l1 = moments_[int(Measure::l1)], &of_l2 = moments_[int(Measure::l2)];
    for (size_t k = 0; k < std::max(of_l1.size(), of_l2.size()); ++k) {
      launch(session_, bands.blocks(), moments_kernel<Source>, bands, source,
             k < of_l1.size() ? of_l1[k] : PlacedTerm{}, k < of_l2.size() ? of_l2[k] : PlacedTerm{});
    }
    for (int measure = 0; measure < kMeasureKinds; ++measure) {
      if (singles_[measure].empty()) continue;
      launch(session_, bands.blocks(), single_terms_kernel<Source>, bands, source,
             on_device_[measure]->data(), int(singles_[measure].size()), Measure(measure));
    }
  }

 private:
  static constexpr int kMeasureKinds = 3;
  const Session& session_;
  std::vector<PlacedTerm> moments_[kMeasureKinds], singles_[kMeasureKinds];
  std::optional<DeviceVector<PlacedTerm>> on_device_[kMeasureKinds];
};

}  // namespace

void sum_table(const Session& session, const TablePass& pass, const TermList& terms, double* table,
               double* totals) {
  const int64_t features = terms.features();
  const TableView view{table, int64_t(pass.rectangles.size()), pass.segments()};
  session.zero(table, terms.outputs() * view.rectangles * view.segments * sizeof(double));
  std::fill_n(totals, features, 0.0);
  const std::vector<Band> all = cut_into_bands(pass, features);
  const auto band_count = int64_t(all.size());
  if (all.empty()) return session.synchronise();

  std::vector<int64_t> cuts = pass.cuts;
  for (int64_t j = 0; pass.cuts.empty() && j < pass.columns.rows + kTotalColumns; j += kTotalColumns)
    cuts.push_back(j);
  const auto segments = int64_t(cuts.size()) - 1;
  Bands bands{nullptr, 0, 0, 0, features, nullptr, pass.pairs, pass.row_weights, pass.column_weights};
  for (const Band& band : all) {
    bands.height = std::max(bands.height, band.row_end - band.row);
    bands.width = std::max(bands.width, band.column_end - band.column);
  }
  Products products{pass.rows,
                    pass.columns,
                    nullptr,
                    nullptr,
                    nullptr,
                    Products::padded(bands.height),
                    Products::padded(bands.width)};
  const int64_t sum_bytes = features * bands.width * sizeof(double),
                segment_bytes = features * segments * sizeof(double);
  const int64_t product_bytes = pass.uses_tensor_cores ? products.height * products.pitch * sizeof(float) : 0;
  const int64_t per_launch =
      std::clamp<int64_t>(kLaunchBytes / (sum_bytes + segment_bytes + product_bytes), 1, band_count);

  const TermLaunches launches(session, terms);
  const DeviceVector<Band> list(session, band_count, all.data());
  const DeviceVector<int64_t> device_cuts(session, segments + 1, cuts.data());
  const DeviceVector<TermOutput> outputs(session, terms.outputs(), terms.output_list().data());
  const DeviceVector<double> band_totals(session, band_count * features);
  const DeviceMemory sums(session, per_launch * sum_bytes), by_segment(session, per_launch * segment_bytes);
  const DeviceMemory product_values(session, per_launch * product_bytes);
  bands.sums = sums.as<double>();
  std::optional<SplitPoints> split_rows, other_columns;
  if (pass.uses_tensor_cores) {
    products.row_norms = products.column_norms = split_rows.emplace(session, pass.rows).norms();
    if (pass.columns.data != pass.rows.data)
      products.column_norms = other_columns.emplace(session, pass.columns).norms();
    products.values = product_values.as<float>();
  }

  const auto pairs_of = [](double sum, const Band& band) {
    return sum + double(band.row_end - band.row) * double(band.column_end - band.column);
  };
  const double all_pairs = std::accumulate(all.begin(), all.end(), 0.0, pairs_of);
  double done = 0, reported = 0;
  for (int64_t first = 0; first < band_count; first += per_launch) {
    bands.list = list.data() + first;
    bands.count = int(std::min(per_launch, band_count - first));
    session.zero(bands.sums, bands.count * sum_bytes);
    if (split_rows) {
      multiply_bands(session, bands, *split_rows, other_columns ? *other_columns : *split_rows, products);
      launches.launch_all(bands, products);
    } else if (pass.rows.is_float32) {
      launches.launch_all(bands, Coordinates<float>{pass.rows, pass.columns});
    } else {
      launches.launch_all(bands, Coordinates<double>{pass.rows, pass.columns});
    }
    const int64_t lines = bands.count * features;
    launch_items(session, lines * segments, segments_kernel, bands, device_cuts.data(), segments,
                 by_segment.as<double>());
    launch_items(session, lines, totals_kernel, by_segment.as<double>(), segments,
                 band_totals.data() + first * features);
    launch_items(session, terms.outputs() * bands.count * view.segments, outputs_kernel, bands,
                 pass.cuts.empty() ? nullptr : by_segment.as<double>(), outputs.data(), view);
    // Waiting leaves the device idle, so launches queue up between reports.
    done = std::accumulate(all.begin() + first, all.begin() + first + bands.count, done, pairs_of);
    if ((done - reported) * double(pass.rows.dims + features) >= kStepsPerReport)
      session.report((reported = done) / all_pairs);
  }
  std::vector<double> by_band(band_count * features);
  band_totals.download(by_band.data());
  for (size_t i = 0; i < by_band.size(); ++i) totals[i % features] += by_band[i];
}

}  // namespace flashmmd::cuda
