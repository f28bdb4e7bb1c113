// The two gram engines. Points, matrices, their indices and labels are on the device; results are on the
// host. The results of the shares of the strips add up to those of all pairs.
#pragma once

#include <vector>

#include "core/kernels.hpp"
#include "core/labels.hpp"
#include "core/pair_sums.hpp"
#include "core/points.hpp"
#include "core/tiles.hpp"
#include "cuda/session.hpp"

namespace flashmmd::cuda {

// Float64 throughout, summed in a fixed order. The kernels all read one measure.
void gram_sums(const Session& session, const PointsView& points, const std::vector<KernelSpec>& kernels,
               const LabelsView& labels, const Share& share, const PairSums& out);
void gram_sums(const Session& session, const MatrixView& matrix, const LabelsView& labels, const Share& share,
               const PairSums& out);

// Half precision holds every integer up to this.
constexpr int kLimbLimit = 2048;

// A kernel is centred, scaled and rounded to an integer q = kLimbLimit * high + low.
enum class Limb : int { high, low };

// One limb of q = (kernel - centre) * gain.
struct Plane {
  KernelSpec kernel;
  float centre, gain;
  Limb limb;
};

// Sums of each plane over the pairs i < j. With a = 1 on marked rows, both[plane][b] sums a_i a_j q and
// either[plane][b] sums (a_i + a_j) q. `either` has one more column, for a = 1 everywhere.
struct PlaneSums {
  int64_t *both, *either;
};

// On tensor cores. Every sum is of integers small enough to be exact, so ties stay ties and no result depends
// on the order of the additions. The planes all read one distance.
void plane_sums(const Session& session, const PointsView& points, const std::vector<Plane>& planes,
                const LabelsView& labels, const Share& share, const PlaneSums& out);

}  // namespace flashmmd::cuda
