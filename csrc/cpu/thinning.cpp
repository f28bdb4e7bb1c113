#include "cpu/thinning.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <numeric>

#include "cpu/buffer.hpp"

namespace flashmmd::cpu {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kPollInterval = std::chrono::milliseconds(100);

struct Workspace {
  Buffer<double> panels, scratch, vectors;
};

// One call can be long, so the monitor is also heard within it, and its exception ends the others' calls.
struct Watch {
  struct Abandoned {};

  const Monitor* monitor;  // null, but on the calling thread
  double done;
  std::atomic<bool>& stopped;
  Clock::time_point due = Clock::now() + kPollInterval;

  static void poll(void* self) {
    Watch& watch = *static_cast<Watch*>(self);
    if (watch.stopped) throw Abandoned{};
    if (!watch.monitor || Clock::now() < watch.due) return;
    (*watch.monitor)(watch.done);
    watch.due = Clock::now() + kPollInterval;
  }
};

// Moves the rows to the start of a panel. The last one fills the padding.
template <class T>
void copy_rows(const PointsView& points, int64_t start, int64_t rows, void* panels) {
  for (int64_t row = 0; row < round_up(rows, kPanelRows); ++row) {
    const int64_t source = start + std::min(row, rows - 1);
    const T* from = static_cast<const T*>(points.data) + panel_index(points.dims, source, 0);
    T* to = static_cast<T*>(panels) + panel_index(points.dims, row, 0);
    for (int64_t k = 0; k < points.dims; ++k) to[k * kPanelRows] = from[k * kPanelRows];
  }
}

}  // namespace

void halve_all(const Context& context, const PointsView& points, const std::vector<KernelSpec>& kernels,
               const HalveCalls& calls, int64_t* kept) {
  std::vector<int64_t> ends(calls.count);
  std::partial_sum(calls.halves, calls.halves + calls.count, ends.begin());
  const int64_t most = round_up(2 * *std::max_element(calls.halves, calls.halves + calls.count), kPanelRows);
  std::vector<Workspace> workspaces(context.threads);
  std::atomic<bool> stopped{false};
  parallel_for(context, calls.count, [&](int64_t call, int worker) {
    Workspace& own = workspaces[worker];
    if (!own.panels) {
      own = {Buffer<double>(most * points.dims), Buffer<double>(kDistances * kStripSize),
             Buffer<double>(kHalveVectors * most)};
    }
    const int64_t start = calls.starts[call], half = calls.halves[call], rows = 2 * half;
    (points.is_float32 ? copy_rows<float> : copy_rows<double>)(points, start, rows, own.panels.data());
    int64_t* own_kept = kept + ends[call] - half;
    Watch watch{worker == 0 && context.monitor ? &context.monitor : nullptr,
                double(call) / double(calls.count), stopped};
    try {
      context.routines.thinning.halve({{own.panels.data(), points.is_float32, rows, points.dims},
                                       {kernels.data(), int64_t(kernels.size())},
                                       std::max(0.0, std::log(2 / (double(rows) * calls.failure_rate))),
                                       RandomStream(calls.key, calls.first + uint32_t(call), calls.level, 0),
                                       own.scratch.data(),
                                       own.vectors.data(),
                                       own_kept,
                                       Watch::poll,
                                       &watch});
    } catch (const Watch::Abandoned&) {
      return;
    } catch (...) {
      stopped = true;
      throw;
    }
    for (int64_t i = 0; i < half; ++i) own_kept[i] += start;
  });
}

}  // namespace flashmmd::cpu
