// All parallel work on the CPU goes through here.
#pragma once

#include <cstdint>
#include <functional>

#include "core/monitor.hpp"

namespace flashmmd::cpu {

struct Routines;

// What a call runs with.
struct Context {
  const Routines& routines;
  int threads;
  Monitor monitor;
};

// For a share of the work, after `done` of it. It refers to `context`.
Context part_of(const Context& context, double done, double share);

// OpenMP's current limit, or the number of cores in a build without OpenMP.
int default_threads();

// Whether parallel_for uses OpenMP. It does not in a forked child, where libgomp could hang, nor with a
// runtime too old to end its threads before a fork.
bool uses_openmp();

// `worker` is below the context's thread count, and no two calls at one time share it.
using Task = std::function<void(int64_t item, int worker)>;

// Runs task(item, worker) for each item below `items`. An exception from a task or from the monitor stops
// the rest and is thrown again here. Items should be short, as the monitor is called only between them.
void parallel_for(const Context& context, int64_t items, const Task& task);

// The same, but each item's `commit` follows its task, one at a time and in item order, so that a sum of
// floats does not depend on the thread count.
void parallel_for_ordered(const Context& context, int64_t items, const Task& task, const Task& commit);

}  // namespace flashmmd::cpu
