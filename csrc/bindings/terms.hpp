// Reads the terms of a table pass, for both modules.
#pragma once

#include <algorithm>
#include <cmath>

#include "bindings/arrays.hpp"
#include "core/term_list.hpp"

namespace flashmmd::bindings {

// (kind, kernel, the kind's parameters, the outputs' weights)
using TermTuples = std::vector<std::tuple<int, KernelTuples::value_type, std::vector<double>, Array<double>>>;

inline TermList to_terms(const TermTuples& tuples) {
  require(!tuples.empty(), "no terms");
  TermList terms;
  for (const auto& [kind, kernel, numbers, weights] : tuples) {
    require(kind >= 0 && kind <= int(TermKind::moments), "unknown kind of term");
    require(weights.ndim() == 2 && weights.shape(1) > 0 && weights.shape(1) <= kMostMoments,
            "the weights do not match the features");
    require(numbers.size() == size_t(2 * kind) &&
                std::all_of(numbers.begin(), numbers.end(), [](double x) { return std::fabs(x) < 1e38; }),
            "a term's parameters are out of range");
    Term term{TermKind(kind), int(weights.shape(1)), to_kernels({kernel})[0], 0, 0, 0, 0, 0, false};
    if (term.kind == TermKind::exponential) term.rate = float(numbers[0]), term.origin = float(numbers[1]);
    if (term.kind == TermKind::moments) {
      term.top = float(numbers[0]), term.gain = float(numbers[1]), term.shift = float(numbers[2]);
      term.takes_root = numbers[3] != 0;
    }
    require(term.kind == TermKind::moments ? term.features % kMomentGroup == 0 : term.features == 2,
            "the weights do not match the features");
    const Measure first = terms.terms().empty() ? term.kernel.measure : terms.terms()[0].kernel.measure;
    require((term.kernel.measure == Measure::dot) == (first == Measure::dot),
            "inner products need their own pass");
    terms.add(term, weights.data(), weights.shape(0));
  }
  return terms;
}

}  // namespace flashmmd::bindings
