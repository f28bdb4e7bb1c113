// What one pass of a table engine sums.
#pragma once

#include <cstdint>
#include <vector>

#include "core/terms.hpp"

namespace flashmmd {

// A weighted sum of the features of one term.
struct TermOutput {
  int64_t first_feature;
  int features;
  double weights[kMostMoments];

  // Feature f of the pass is values[f * stride].
  FLASHMMD_SHARED double of(const double* values, int64_t stride) const {
    double sum = 0;
    // A feature without weight may have overflowed.
    for (int f = 0; f < features; ++f)
      sum += weights[f] != 0 ? weights[f] * values[(first_feature + f) * stride] : 0;
    return sum;
  }
};

class TermList {
 public:
  // `weights` is [outputs][term.features].
  void add(const Term& term, const double* weights, int64_t outputs) {
    for (int64_t output = 0; output < outputs; ++output) {
      TermOutput& added = outputs_.emplace_back(TermOutput{features_, term.features, {}});
      for (int f = 0; f < term.features; ++f) added.weights[f] = *weights++;
    }
    terms_.push_back(term);
    features_ += term.features;
  }

  const std::vector<Term>& terms() const { return terms_; }
  const std::vector<TermOutput>& output_list() const { return outputs_; }
  int64_t features() const { return features_; }
  int64_t outputs() const { return int64_t(outputs_.size()); }

  // Adds each output to to[output * stride].
  void add_outputs(const double* features, double* to, int64_t stride) const {
    for (std::size_t output = 0; output < outputs_.size(); ++output)
      to[output * stride] += outputs_[output].of(features, 1);
  }

 private:
  std::vector<Term> terms_;
  std::vector<TermOutput> outputs_;
  int64_t features_ = 0;
};

}  // namespace flashmmd
