// `./dev fuzz` runs this for longer, through the COTAN_TEST_ variables below.
#include "core/debug.hpp"
#include "core/thread_pool.hpp"
#include "fuzz/checks.hpp"
#include "graph/primitive.hpp"
#include "support/inspect.hpp"
#include "support/setting.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <set>

namespace cotan::test::fuzz {
namespace {

using Clock = std::chrono::steady_clock;

constexpr unsigned seconds_to_a_hang = 300;

// Only a failure of the same kind counts while shrinking. An exception's kind is its first words,
// and the file that it blames.
struct Failure {
  std::string kind, message;
};

std::optional<Failure> failure_in(const std::function<std::optional<Verdict>()>& check) {
  try {
    const std::optional<Verdict> verdict = check();
    if (!verdict || verdict->agreement != Agreement::differs) return {};
    return Failure{verdict->difference.substr(0, 6), verdict->difference};
  } catch (const std::exception& error) {
    const std::string message = error.what();
    const std::size_t place = std::min(message.rfind("\n  at "), message.size());
    return Failure{message.substr(0, 30) + message.substr(place, 16), message};
  }
}

std::optional<Failure> failure_of(const Program& program, const Check& check,
                                  std::uint64_t variant) {
  return failure_in([&] {
    Reference reference = reference_for(program);
    return check.make(program, reference, variant);
  });
}

bool crashes(const Program& program, const Check& check, std::uint64_t variant) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(seconds_to_a_hang / 10);
    close(STDERR_FILENO);
    failure_of(program, check, variant);
    _exit(0);
  }
  int status = 0;
  return waitpid(child, &status, 0) == child && status != 0;
}

std::string command_for(std::uint64_t seed, std::string_view check) {
  return fmt::format("./dev fuzz --seed {} --programs 1 --check {}{}", seed, check,
                     detail::guards_memory() ? " --guard" : "");
}

// Says which program it was, as the process will not live to shrink it.
class LastWords {
 public:
  LastWords() {
    handle([](int signal) {
      (void)!write(STDERR_FILENO, text_, std::strlen(text_));
      std::signal(signal, SIG_DFL);
      std::raise(signal);
    });
  }
  LastWords(const LastWords&) = delete;
  LastWords& operator=(const LastWords&) = delete;
  ~LastWords() {
    alarm(0);
    handle(SIG_DFL);
  }

  static void start(std::uint64_t seed, std::string_view check) {
    std::snprintf(text_, sizeof text_, "A crash or a hang. To shrink it: %s\n",
                  command_for(seed, check).c_str());
    alarm(seconds_to_a_hang);
  }

 private:
  static void handle(void (*handler)(int)) {
    for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGALRM})
      std::signal(signal, handler);
  }
  static inline char text_[200];
};

class Campaign {
 public:
  void check_program(std::uint64_t seed, std::string_view only, bool may_crash) {
    LastWords::start(seed, checks()[0].name);
    const Program program = generate(seed);
    std::optional<Reference> reference;
    for (const Check& check : checks()) {
      // The checks that share a period take turns.
      const std::uint64_t turn = seed + static_cast<std::uint64_t>(&check - checks().data());
      if (only.empty() ? turn % check.period != 0 : only != check.name) continue;
      const std::uint64_t variant = turn / check.period;
      LastWords::start(seed, check.name);
      if (may_crash && crashes(program, check, variant))
        return report(seed, check, "it crashes or hangs", shrink(program, [&](const Program& less) {
                        return crashes(less, check, variant);
                      }));

      Tally& tally = tallies_[check.name];
      const Clock::time_point start = Clock::now();
      const std::optional<Failure> failure = failure_in([&] {
        if (!reference) reference.emplace(reference_for(program));
        const std::optional<Verdict> verdict = check.make(program, *reference, variant);
        if (verdict) ++tally.counts[static_cast<int>(verdict->agreement)];
        return verdict;
      });
      tally.time += Clock::now() - start;
      if (failure) return report_shrunk(seed, program, check, variant, *failure);
    }
  }

  void print_tallies() const {
    fmt::print("{:14}{:>9}{:>9}{:>9}{:>9}{:>9}\n", "check", "close", "rounding", "unstable",
               "differs", "seconds");
    for (const auto& [name, tally] : tallies_)
      fmt::print("{:14}{:9}{:9.1f}\n", name, fmt::join(tally.counts, ""), tally.time.count());
  }

  int failures = 0;

 private:
  struct Tally {
    int counts[4] = {};  // by Agreement
    std::chrono::duration<double> time = {};
  };

  void report_shrunk(std::uint64_t seed, const Program& program, const Check& check,
                     std::uint64_t variant, Failure failure) {
    const Clock::time_point deadline =
        Clock::now() + std::chrono::seconds(setting("COTAN_TEST_SHRINK_SECONDS", 60));
    const Program small = shrink(program, [&](const Program& less) {
      const auto again = Clock::now() < deadline ? failure_of(less, check, variant) : std::nullopt;
      if (!again || again->kind != failure.kind) return false;
      failure = *again;
      return true;
    });
    report(seed, check, failure.message.substr(0, 600), small);
  }

  void report(std::uint64_t seed, const Check& check, const std::string& message,
              const Program& program) {
    ++failures;
    ADD_FAILURE() << command_for(seed, check.name) << '\n' << message << '\n' << to_cpp(program);
    std::fflush(stdout);
  }

  std::map<std::string_view, Tally> tallies_;
};

TEST(RandomPrograms, AgreeWithThemselves) {
  const char* const named = std::getenv("COTAN_TEST_CHECK");
  const std::string_view only = named != nullptr ? named : is_on_gpu() ? "gpu" : "";
  ASSERT_TRUE(only.empty() || std::ranges::count(checks(), only, &Check::name) == 1)
      << only << " is no check";
  const std::uint64_t first = setting("COTAN_TEST_SEED", 0),
                      count = setting("COTAN_TEST_PROGRAMS", is_on_gpu() ? 12 : 200);
  const Clock::time_point deadline =
      Clock::now() + std::chrono::seconds(setting("COTAN_TEST_SECONDS", 1 << 30));
  const DefaultDevice on_cpu(cpu());
  const ThreadCount threads(3);
  const detail::ThreadLimit unless_a_check_asks(1);
  const LastWords last_words;
  const int most_failures = GTEST_FLAG_GET(fail_fast) ? 1 : 20;
  Campaign campaign;
  std::uint64_t done = 0;
  for (; done < count && Clock::now() < deadline && campaign.failures < most_failures; ++done)
    campaign.check_program(first + done, only, count == 1 && only != "gpu" && !only.empty());
  fmt::print("{} programs from seed {}, of which {} failed\n", done, first, campaign.failures);
  campaign.print_tallies();
}

void add_primitives(const Graph& graph, std::set<std::string_view>& names) {
  for (const Graph::Node& node : graph.nodes()) {
    names.insert(node.name());
    for (const Graph& region : node.regions()) add_primitives(region, names);
  }
}

// So a new primitive needs a row among the operations.
TEST(RandomPrograms, ReachEveryPrimitive) {
  // These compute nothing, or turn up only with named sizes, or in third derivatives of loops.
  std::set<std::string_view> names{"literal",           "print", "failed_check", "transfer",
                                   "call_without_rule", "size",  "narrow",       "add_tapes"};
  const auto is_reached = [&](const detail::Primitive* primitive) {
    return names.contains(primitive->name);
  };
  for (std::uint64_t seed = 0;
       seed < 20000 && !std::ranges::all_of(detail::Savable::all(), is_reached); ++seed) {
    const Program program = generate(seed);
    add_primitives(make_graph([&](const Arrays& in) { return run(program, in); }, program.inputs),
                   names);
  }
  for (const detail::Primitive* primitive : detail::Savable::all())
    EXPECT_TRUE(is_reached(primitive)) << primitive->name;
}

TEST(RandomPrograms, ShrinkToAFewLines) {
  const auto has_sine = [](const Program& program) { return program.mentions("sin(a)"); };
  int shrunk = 0;
  for (std::uint64_t seed = 0; shrunk < 3; ++seed) {
    const Program program = generate(seed);
    if (!has_sine(program) || program.main.steps.size() < 6) continue;
    const Program small = shrink(program, has_sine);
    ++shrunk;
    EXPECT_EQ(small.main.steps.size(), 1U) << to_cpp(small);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "sin(v", to_cpp(small));
  }
}

}  // namespace
}  // namespace cotan::test::fuzz
