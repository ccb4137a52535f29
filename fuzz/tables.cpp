// Tables that are counted, and then damaged as a lying model file would have them: their records, their
// arithmetic, and the scores that are made from them.
#include <fuzzer/FuzzedDataProvider.h>

#include <optional>

#include "scoring/attribution.hpp"
#include "scoring/leave_one_out.hpp"
#include "check.hpp"
#include "counts/counter.hpp"

using namespace tally;

namespace {

constexpr Reading kReading{.pairs = true, .subwords = true};

struct Batch {
    Batch(FuzzedDataProvider& input, size_t classes) {
        for (int row = 0, count = input.ConsumeIntegralInRange(0, 6); row < count; ++row) {
            cells.push_back(input.ConsumeRandomLengthString(40));
            rows.push_back(row);
            labels.push_back(input.ConsumeIntegralInRange<i64>(0, static_cast<i64>(classes) - 1));
            weights.push_back(input.PickValueInArray({1.0, 1.0, 0.0, 0.25, 0x1p-20, 300.0, 0x1p20}));
        }
        texts.assign(cells.begin(), cells.end());
        tables = tally::count(texts, {rows, labels, weights, classes}, kReading);
    }

    std::vector<std::string> cells;
    std::vector<std::string_view> texts;
    std::vector<i64> rows, labels;
    std::vector<double> weights;
    std::vector<Table> tables;
};

// The table with some bytes of its records changed, if it is still accepted.
std::optional<Table> damaged(FuzzedDataProvider& input, const Table& table) {
    auto run = table.whole();
    // Exactly sized, so that a read past either end is caught.
    auto keys = std::vector(run->keys().begin(), run->keys().end());
    auto bytes = std::vector(run->bytes().begin(), run->bytes().end());
    for (int lies = input.ConsumeIntegralInRange(0, 4); lies-- && !bytes.empty();) {
        size_t at = input.ConsumeIntegralInRange<size_t>(0, bytes.size() - 1);
        input.ConsumeData(&bytes[at], std::min(input.ConsumeIntegralInRange<size_t>(1, 16), bytes.size() - at));
    }
    auto held = std::make_shared<std::pair<decltype(keys), decltype(bytes)>>(std::move(keys), std::move(bytes));
    try {
        return Table(Run(held->first, held->second, held), table.classes());
    } catch (const Damaged&) {
        return std::nullopt;
    }
}

void do_arithmetic(FuzzedDataProvider& input, const Table& table, const Table& other) {
    std::vector<i64> labels(table.classes());
    for (i64& label : labels) label = input.ConsumeIntegralInRange<i64>(-1, 2);
    try {
        table.relabelled(labels, 3);
        table.plus(other, 1).plus(table, 1).whole();
        table.plus(other, -1).whole();
    } catch (const Overdrawn&) {
    } catch (const Damaged&) {  // A sum of huge counts may be out of range.
    }
}

void score(FuzzedDataProvider& input, const Table& words, const Table& pairs, Texts texts) {
    const bool multilabel = words.classes() > 1 && input.ConsumeBool();
    const Table subwords = count_subwords(words);
    const std::array<const Table*, kFamilies> tables{&words, &pairs, &subwords};
    const std::vector<double> coefficients(kFamilies * kTerms, input.PickValueInArray({0.5, -3.0, 1e12}));
    std::vector<Blend> blends;
    for (const Table* table : tables) blends.emplace_back(*table, multilabel, std::span(coefficients.data(), kTerms));
    auto finite = [](auto value) { return std::isfinite(value); };

    const size_t classes = blends[0].classes();
    const Scoring scoring{classes, input.ConsumeBool(), input.ConsumeBool(), !multilabel, input.ConsumeBool() ? 0u : 1u << 20};
    Scorer scorer(kReading, scoring, [&](Family family, std::span<const u64> keys) { return blends[family].weights(keys); });
    std::vector<double> sums(texts.size() * scorer.stride());
    for (int pass = 0; pass < 2; ++pass) {  // The second finds rows in the cache.
        scorer.score(texts, sums.data());
        CHECK(std::ranges::all_of(sums, finite));
    }

    HeldOut held_out(tables, kReading, multilabel);
    std::vector<double> own(words.classes());
    own.front() = own[multilabel ? classes : 0] = input.PickValueInArray({0.0, 1.0, 300.0});
    for (std::string_view text : texts) {
        std::vector<float> terms(classes * kFamilies * kTerms);
        double measures[2];
        held_out.terms(text, own.data(), terms.data(), kFamilies * kTerms, measures);
        CHECK(std::ranges::all_of(terms, finite));
        std::array<Buffer<double>, kFamilies> margins;
        held_out.append_margins(text, own.data(), coefficients.data(), 0, 1, margins);
        top_words({&text, 1}, kReading, true, {margins[Words], margins[Pairs], margins[Subwords]}, 3);
    }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const u8* data, size_t size) {
    FuzzedDataProvider input(data, size);
    const size_t classes = input.PickValueInArray<size_t>({1, 2, 3, 7, 70});
    const Batch first(input, classes), second(input, classes);
    for (int family : {Words, Pairs}) {
        const Table &a = first.tables[family], &b = second.tables[family];
        CHECK(same(a.plus(b, 1), b.plus(a, 1)) && same(a.plus(b, 1).plus(b, -1), a) && !a.plus(a, -1).features());
    }

    const auto words = damaged(input, first.tables[Words]), pairs = damaged(input, first.tables[Pairs]);
    if (!words || !pairs) return 0;
    do_arithmetic(input, *words, second.tables[Words]);
    try {
        score(input, *words, *pairs, input.ConsumeBool() ? second.texts : first.texts);
    } catch (const Damaged&) {  // A subword's counts are sums.
    }
    return 0;
}
