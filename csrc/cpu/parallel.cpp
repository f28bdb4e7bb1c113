#include "cpu/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstring>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#ifdef _OPENMP
#include <omp.h>
#endif
#ifndef _WIN32
#include <dlfcn.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>
#endif
#ifdef __linux__
#include <sys/sysinfo.h>
#endif

namespace flashmmd::cpu {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kMonitorInterval = std::chrono::milliseconds(50);

#ifdef _OPENMP
// Whether this thread has led an OpenMP team since it last forked.
thread_local bool has_led_team = false;
#endif

#if defined(_OPENMP) && !defined(_WIN32)
// Whether this process was forked, with no exec since, before it loaded us. Only Linux says so.
bool loaded_after_fork() {
  constexpr unsigned long kForkedWithoutExec = 0x40;
  char line[1024] = {};
  std::FILE* file = std::fopen("/proc/self/stat", "r");
  if (!file) return false;
  const char* name_end = std::fgets(line, sizeof(line), file) ? std::strrchr(line, ')') : nullptr;
  std::fclose(file);
  unsigned long flags = 0;
  return name_end && std::sscanf(name_end, ") %*c %*d %*d %*d %*d %*d %lu", &flags) == 1 &&
         flags & kForkedWithoutExec;
}

const pid_t openmp_process = loaded_after_fork() ? 0 : getpid();

// libgomp keeps a team's threads for the next team. A forked child lacks them and would wait for them for
// ever, in any library that shares our libgomp, as PyTorch does. So they are ended before each fork.
// Returns whether that could be arranged, which needs OpenMP 5.
bool end_teams_before_forks() {
  constexpr int kSoftPause = 1;  // This kind of pause keeps OpenMP's settings.
  // A process may hold several runtimes. Only the one that runs our teams can end them.
  Dl_info ours{};
  if (!dladdr(reinterpret_cast<void*>(&omp_get_max_threads), &ours)) return false;
  void* runtime = dlopen(ours.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (!runtime) return false;
  static const auto pause_runtime = reinterpret_cast<int (*)(int)>(dlsym(runtime, "omp_pause_resource_all"));
  const auto end_team = [] {
    if (std::exchange(has_led_team, false) && getpid() == openmp_process) pause_runtime(kSoftPause);
  };
  return pause_runtime && pthread_atfork(end_team, nullptr, nullptr) == 0;
}

const bool teams_end_before_forks = end_teams_before_forks();
#endif

// Whether a limit may deny these threads or their stacks, upon which OpenMP ends the process.
[[maybe_unused]] bool may_be_denied([[maybe_unused]] int threads) {
#ifndef _WIN32
  for (const auto kind : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit; getrlimit(kind, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) return true;
  }
#endif
#ifdef __linux__
  constexpr rlim_t kSpareTasks = 512;  // Other threads and processes may start this many meanwhile.
  // The limit counts the threads of all the user's processes. The machine's total bounds those cheaply.
  struct sysinfo machine{};
  if (rlimit limit; getrlimit(RLIMIT_NPROC, &limit) == 0 && sysinfo(&machine) == 0) {
    return limit.rlim_cur < machine.procs + kSpareTasks + threads;
  }
#endif
  return false;
}

#ifdef _OPENMP
// OpenMP's threads spin while they wait for each other. Where cores are busy, one then holds the core that
// another needs, and each team costs milliseconds. Plain threads sleep, so they stand in for a while.
constexpr auto kLongWait = std::chrono::milliseconds(1), kRestFromOpenmp = std::chrono::milliseconds(500);
std::atomic<Clock::time_point> openmp_resumes{};

// Plain threads would inherit a bound caller's one core, and would ignore an enclosing team.
bool openmp_rests() {
  return Clock::now() < openmp_resumes.load() && omp_get_proc_bind() == omp_proc_bind_false &&
         !omp_in_parallel();
}

void run_openmp_team(int threads, const std::function<void(int)>& work) {
  std::vector<Clock::time_point> starts(threads), ends(threads);
  has_led_team = true;
  const auto called = Clock::now();
#pragma omp parallel num_threads(threads)
  {
    const int worker = omp_get_thread_num();
    starts[worker] = Clock::now();
    work(worker);
    ends[worker] = Clock::now();
  }
  const auto now = Clock::now();
  const auto last = [](const auto& times) { return *std::max_element(times.begin(), times.end()); };
  if ((last(starts) - called) + (now - last(ends)) > kLongWait) openmp_resumes = now + kRestFromOpenmp;
}
#endif

// Worker 0 is the calling thread. A team may be smaller than asked for.
void run_team(int threads, const std::function<void(int)>& work) {
  if (threads <= 1) return work(0);
#ifdef _OPENMP
  if (uses_openmp() && !openmp_rests() && !may_be_denied(threads)) return run_openmp_team(threads, work);
#endif
  std::vector<std::thread> team;
  team.reserve(threads);
  try {
    for (int worker = 1; worker < threads; ++worker) team.emplace_back(work, worker);
  } catch (const std::exception&) {
    // The threads that did start take all the items.
  }
  work(0);
  for (auto& thread : team) thread.join();
}

}  // namespace

Context part_of(const Context& context, double done, double share) {
  if (!context.monitor) return context;
  return {context.routines, context.threads,
          [&context, done, share](double fraction) { context.monitor(done + share * fraction); }};
}

int default_threads() {
#ifdef _OPENMP
  return omp_get_max_threads();
#else
  return std::max(1, int(std::thread::hardware_concurrency()));
#endif
}

bool uses_openmp() {
#if !defined(_OPENMP)
  return false;
#elif defined(_WIN32)
  return true;
#else
  return teams_end_before_forks && getpid() == openmp_process;
#endif
}

void parallel_for(const Context& context, int64_t items, const Task& task) {
  std::atomic<int64_t> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr failure;
  auto monitor_due = Clock::now() + kMonitorInterval;
  run_team(int(std::min<int64_t>(context.threads, items)), [&](int worker) {
    try {
      while (!failed) {
        const int64_t item = next++;
        if (item >= items) break;
        task(item, worker);
        if (worker == 0 && context.monitor && Clock::now() >= monitor_due) {
          context.monitor(double(item + 1) / double(items));
          monitor_due = Clock::now() + kMonitorInterval;
        }
      }
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

void parallel_for_ordered(const Context& context, int64_t items, const Task& task, const Task& commit) {
  std::mutex mutex;
  std::condition_variable turn_changed;
  int64_t turn = 0;
  bool abandoned = false;
  parallel_for(context, items, [&](int64_t item, int worker) {
    try {
      task(item, worker);
      std::unique_lock lock(mutex);
      turn_changed.wait(lock, [&] { return turn == item || abandoned; });
      if (!abandoned) commit(item, worker);
      ++turn;
    } catch (...) {
      const std::lock_guard lock(mutex);
      abandoned = true;
      turn_changed.notify_all();
      throw;
    }
    turn_changed.notify_all();
  });
}

}  // namespace flashmmd::cpu
