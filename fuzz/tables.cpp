// Counts tables, and then damages their bytes as a corrupt model file might. A table that is still accepted
// must survive arithmetic, and must give finite scores.
#include <fuzzer/FuzzedDataProvider.h>

#include <optional>

#include "check.hpp"
#include "counts/counter.hpp"
#include "counts/sums.hpp"
#include "scoring/attribution.hpp"
#include "scoring/auto_weights.hpp"
#include "scoring/leave_one_out.hpp"
#include "scoring/scorer.hpp"

using namespace tally;

namespace {

constexpr FeatureConfig kConfig{.pairs = true, .subwords = true};

struct CountedBatch {
    CountedBatch(FuzzedDataProvider& input, size_t classes) {
        for (int row = 0, count = input.ConsumeIntegralInRange(0, 6); row < count; ++row) {
            cells.push_back(input.ConsumeRandomLengthString(40));
            rows.push_back(row);
            labels.push_back(input.ConsumeIntegralInRange<i64>(0, static_cast<i64>(classes) - 1));
            weights.push_back(input.PickValueInArray({1.0, 1.0, 0.0, 0.25, 0x1p-20, 300.0, 0x1p20}));
        }
        texts.assign(cells.begin(), cells.end());
        tables = tally::count(texts, {rows, labels, weights, classes}, kConfig);
    }

    std::vector<std::string> cells;
    std::vector<std::string_view> texts;
    std::vector<i64> rows, labels;
    std::vector<double> weights;
    std::vector<CountTable> tables;
};

// Returns the table with some bytes of its records changed, or nothing if the change is detected.
std::optional<CountTable> damage(FuzzedDataProvider& input, const CountTable& table) {
    auto run = table.merge_runs();
    // These copies have no spare room, so that a read past either end is caught.
    auto keys = std::vector(run->keys().begin(), run->keys().end());
    auto bytes = std::vector(run->bytes().begin(), run->bytes().end());
    for (int changes = input.ConsumeIntegralInRange(0, 4); changes > 0 && !bytes.empty(); --changes) {
        size_t at = input.ConsumeIntegralInRange<size_t>(0, bytes.size() - 1);
        input.ConsumeData(&bytes[at],
                          std::min(input.ConsumeIntegralInRange<size_t>(1, 16), bytes.size() - at));
    }
    auto held =
        std::make_shared<std::pair<decltype(keys), decltype(bytes)>>(std::move(keys), std::move(bytes));
    try {
        return CountTable(SortedRun(held->first, held->second, held), table.classes());
    } catch (const CorruptModel&) {
        return std::nullopt;
    }
}

void do_arithmetic(FuzzedDataProvider& input, const CountTable& table, const CountTable& other) {
    std::vector<i64> labels(table.classes());
    for (i64& label : labels) label = input.ConsumeIntegralInRange<i64>(-1, 2);
    try {
        table.relabel(labels, 3);
        table.plus(other, 1).plus(table, 1).merge_runs();
        table.plus(other, -1).merge_runs();
    } catch (const NegativeCount&) {
    } catch (const CorruptModel&) {  // A sum of huge counts may be out of range.
    }
}

void score(FuzzedDataProvider& input, const CountTable& words, const CountTable& pairs, StringSpan texts) {
    const bool multilabel = words.classes() > 1 && input.ConsumeBool();
    const CountTable subwords = count_subwords(words);
    const std::array<const CountTable*, kFamilies> tables{&words, &pairs, &subwords};
    const std::vector<double> coefficients(kFamilies * kTerms, input.PickValueInArray({0.5, -3.0, 1e12}));
    auto finite = [](auto value) { return std::isfinite(value); };

    const ScorerOptions options{input.ConsumeBool(), input.ConsumeBool(),
                                input.ConsumeBool() ? 0u : 1u << 20};
    Scorer scorer(kConfig, options, std::make_shared<AutoWeights>(tables, multilabel, coefficients));
    const size_t classes = scorer.layout().classes;
    std::vector<double> sums(texts.size() * scorer.layout().stride());
    for (int pass = 0; pass < 2; ++pass) {  // The second finds rows in the cache.
        scorer.score(texts, sums.data());
        CHECK(std::ranges::all_of(sums, finite));
    }

    std::vector<double> removed(words.classes());
    removed.front() = input.PickValueInArray({0.0, 1.0, 300.0});
    if (multilabel) removed.back() = removed.front();
    const std::vector<float> rounded(coefficients.begin(), coefficients.end());
    const i64 first = 0, second = 1, starts[] = {0, 1};
    for (std::string_view text : texts) {
        const LeftOutTexts left_out{tables, kConfig, multilabel, {&text, 1}, removed.data()};
        std::vector<float> terms(rounded.size()), scores(classes);
        add_text_terms(left_out, true, {1, classes, terms.size(), terms.data(), nullptr, starts, &first}, 0);
        add_text_terms(left_out, true, {1, classes, terms.size(), scores.data(), rounded.data()}, 0);
        CHECK(std::ranges::all_of(terms, finite));
        const auto margins = compute_margins(left_out, coefficients.data(), &first, &second);
        find_top_words({&text, 1}, kConfig, true, {margins[Words], margins[Pairs], margins[Subwords]}, 3);
    }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const u8* data, size_t size) {
    FuzzedDataProvider input(data, size);
    const size_t classes = input.PickValueInArray<size_t>({1, 2, 3, 7, 70, 200});
    const CountedBatch first(input, classes), second(input, classes);
    for (int family : {Words, Pairs}) {
        const CountTable &a = first.tables[family], &b = second.tables[family];
        CHECK(is_same(a.plus(b, 1), b.plus(a, 1)));
        CHECK(is_same(add_up(std::array{a, b, a}), a.plus(b, 1).plus(a, 1)));
        CHECK(is_same(a.plus(b, 1).plus(b, -1), a));
        CHECK(a.plus(a, -1).features() == 0);
    }

    const auto words = damage(input, first.tables[Words]);
    const auto pairs = damage(input, first.tables[Pairs]);
    if (!words || !pairs) return 0;
    do_arithmetic(input, *words, second.tables[Words]);
    try {
        score(input, *words, *pairs, input.ConsumeBool() ? second.texts : first.texts);
    } catch (const CorruptModel&) {  // A subword's counts are sums, so they may be out of range too.
    }
    return 0;
}
