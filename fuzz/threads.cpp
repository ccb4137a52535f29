// Runs threads that share one Scorer, whose small cache is cleared again and again, while they also count and
// add to shared tables, and threads that train one SVM. Every result must be the one that a single thread
// gets. Run it under ThreadSanitizer.
#include <chrono>
#include <latch>
#include <numeric>
#include <random>
#include <thread>

#include "check.hpp"
#include "counts/counter.hpp"
#include "counts/sums.hpp"
#include "fit/svm.hpp"
#include "scoring/auto_weights.hpp"
#include "scoring/scorer.hpp"

using namespace tally;

namespace {

constexpr FeatureConfig kConfig{.pairs = true, .subwords = true};
constexpr size_t kClasses = 40, kRows = 120, kThreads = 4;

std::vector<std::string> make_texts(unsigned seed) {
    constexpr const char* kPieces[] = {"ab", "C", "d", "é", "e\u0301", "猫", "한", "9", "!", " ", " ", " "};
    std::mt19937 random(seed);
    std::vector<std::string> texts(kRows);
    for (std::string& text : texts)
        for (size_t size = random() % 150; size > 0; --size) text += kPieces[random() % std::size(kPieces)];
    return texts;
}

std::vector<CountTable> count_all(StringSpan texts) {
    std::vector<i64> rows(texts.size()), labels;
    std::iota(rows.begin(), rows.end(), 0);
    for (i64 row : rows) labels.push_back(row % static_cast<i64>(kClasses));
    const std::vector<double> weights(texts.size(), 1);
    std::vector<CountTable> tables = count(texts, {rows, labels, weights, kClasses}, kConfig);
    tables.push_back(count_subwords(tables[Words]));
    return tables;
}

void run_together(auto work) {
    std::latch ready(kThreads);
    std::vector<std::jthread> threads;
    for (size_t thread = 0; thread < kThreads; ++thread) {
        threads.emplace_back([&, thread] {
            ready.arrive_and_wait();
            work(thread);
        });
    }
}

// Each thread trains some of the classes, on records that they all share.
void check_svm(StringSpan texts, const CountTable& words) {
    const auto run = words.merge_runs();
    SvmSolver solver(kClasses, 0.3f);
    solver.add_column({}, {run->keys(), {}, {}}, std::vector<float>(run->size(), 1), {});
    bool truth[kRows * kClasses];
    for (size_t i = 0; i < std::size(truth); ++i) truth[i] = i % 7 == 0;
    auto encode = [&] { return solver.encode({&texts, 1}, truth, std::vector<double>(kRows, 3)); };
    EncodedRows alone = encode(), shared = encode();
    std::vector<i64> starts(kRows);
    std::exclusive_scan(alone.sizes.begin(), alone.sizes.end(), starts.begin(), i64{0});
    auto train = [&](EncodedRows& rows, size_t first, size_t stride) {
        std::vector<float> weights(solver.features() * stride);
        solver.train(rows.records, starts, {first, stride, weights.data()}, true, nullptr, {});
    };
    train(alone, 0, kClasses);
    constexpr size_t kStride = (kClasses / kThreads + 3) / 4 * 4;
    run_together([&](size_t thread) {
        train(shared, thread * kStride, kStride);
        CHECK(encode().records.size() == alone.records.size());
    });
    CHECK(std::ranges::equal(alone.records, shared.records));
}

void run_round(unsigned seed) {
    const auto learned = make_texts(2 * seed), fresh = make_texts(2 * seed + 1);
    const std::vector<std::string_view> known(learned.begin(), learned.end()),
        asked(fresh.begin(), fresh.end());
    std::vector<CountTable> counts[kThreads];
    // In the first round, these threads also race to build the Unicode table.
    run_together([&](size_t thread) { counts[thread] = count_all(known); });
    const std::vector<CountTable>& tables = counts[0];
    check_svm(known, tables[Words]);

    const auto weights =
        std::make_shared<AutoWeights>(std::array{&tables[Words], &tables[Pairs], &tables[Subwords]}, false,
                                      std::vector<double>(kFamilies * kTerms, 0.25));
    Scorer alone(kConfig, {true, true, 1 << 26}, weights);
    Scorer shared(kConfig, {true, true, size_t{1} << (14 + seed % 7)}, weights);
    const size_t stride = alone.layout().stride();
    std::vector<double> expected(kRows * stride);
    alone.score(asked, expected.data());

    run_together([&](size_t thread) {
        const size_t step = 1 + 13 * thread;
        std::vector<double> sums(kRows * stride);
        for (size_t start = 0; start < kRows; start += step) {
            const StringSpan part = StringSpan(asked).subspan(start, std::min(step, kRows - start));
            shared.score(part, &sums[start * stride]);
            if (thread % 2 == 0) continue;
            const std::vector<CountTable> more = count_all(part);
            for (int family : {Words, Pairs, Subwords})
                CHECK(is_same(tables[family].plus(more[family], 1).plus(more[family], -1),
                              counts[thread][family]));
        }
        CHECK(sums == expected);
    });
}

}  // namespace

int main(int count, char** arguments) {
    using Clock = std::chrono::steady_clock;
    const auto end = Clock::now() + std::chrono::seconds(count > 1 ? std::atoi(arguments[1]) : 10);
    unsigned rounds = 0;
    do {
        run_round(rounds);
        ++rounds;
    } while (Clock::now() < end);
    std::printf("Done %u rounds\n", rounds);
}
