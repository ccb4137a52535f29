// Looks for runs of rare pairs that all have the same count, the likeliest first.
#include "scoring/quotes.hpp"

#include <cmath>

namespace tally {

namespace {

// In a quoted passage, nine in ten of the pairs whose count is at most that of the quoting rows have exactly
// that count. Elsewhere, about a third do. These are the logarithms of the two likelihood ratios.
constexpr double kHit = 0.95, kMiss = -1.9;
constexpr double kCut = -2.5;  // For each end of a passage that is not an end of the text.
// What more rows than this share is a template or a signature, and new rows will have it too.
constexpr double kMostCopies = 20;
constexpr size_t kMostCounts = 64, kCountsTried = 3, kMostPassages = 12;

// Returns the index of the first of the largest weights. Nearly all are zero, and those need no comparing.
size_t find_heaviest(std::span<const double> weights) {
    size_t best = 0;
    for (size_t i = find_nonzero(weights, 0); i < weights.size(); i = find_nonzero(weights, i + 1))
        if (weights[i] > weights[best]) best = i;
    return best;
}

double find_rows(Record record, size_t label) {
    EntryReader<false> reader(record.entries);
    reader.skip_to(static_cast<u32>(label));
    if (!reader.has_more()) return 0;
    const Entry entry = reader.read();
    return entry.label == label ? entry.rows : 0;
}

}  // namespace

QuoteSummary QuoteFinder::find(TextFeatures& text, std::span<const double> removed) {
    own_weight_ = 0;
    const size_t label = multilabel_ ? removed.size() - 1 : find_heaviest(removed);
    const double own_weight = removed[label];
    const auto pairs = text.pairs();
    if (own_weight <= 0 || pairs.empty()) return {};

    pairs_.find(pairs, records_);
    others_.resize(pairs.size());
    quoted_.assign(pairs.size(), 0);
    repeats_.assign(pairs.size(), true);
    const KeyBag& bag = text.bag(Pairs);
    for (size_t i = 0; i < bag.size(); ++i) repeats_[bag.first_position(i)] = false;
    for (size_t i = 0; i < pairs.size(); ++i)
        others_[i] = std::max(find_rows(records_[i], label) - own_weight, 0.0);

    Passage passage = find_likeliest_passage(kMostCopies * own_weight);
    QuoteSummary summary{.evidence = passage.evidence};
    for (size_t i = 0; i < pairs.size(); ++i)
        summary.rare += !repeats_[i] & (others_[i] <= std::max(passage.count, own_weight));
    for (size_t found = 0; found < kMostPassages && passage.count > 0; ++found) {
        // Only the first passage has the benefit of the doubt that the caller gives to the text.
        if (passage.evidence <= (found ? std::max(min_evidence_, -kCut) : min_evidence_)) break;
        for (size_t i = passage.start; i < passage.end; ++i) {
            if (others_[i] < passage.count) continue;
            others_[i] -= passage.count;
            quoted_[i] += passage.count;
        }
        passage = find_likeliest_passage(kMostCopies * own_weight);
    }
    const auto n_quoted = static_cast<double>(std::ranges::count_if(quoted_, [](double w) { return w > 0; }));
    if (n_quoted == 0) return summary;
    summary.share = n_quoted / static_cast<double>(pairs.size());
    for (const double weight : quoted_) summary.weight += weight / n_quoted;
    own_weight_ = own_weight;
    return summary;
}

// Tries each of the few counts that most pairs have. If there is none, the result has a count of 0.
QuoteFinder::Passage QuoteFinder::find_likeliest_passage(double most_weight) {
    // A frequency is held as its negative, so that sorting puts the commonest count first.
    frequencies_.clear();
    possible_.resize(others_.size());
    size_t n_possible = 0;
    for (const double count : others_) {  // A branch here would often be mispredicted.
        possible_[n_possible] = count;
        n_possible += (count > 0) & (count <= most_weight);
    }
    for (const double count : std::span(possible_).first(n_possible)) {
        const auto seen = std::ranges::find(frequencies_, count, &std::pair<i64, double>::second);
        if (seen != frequencies_.end()) {
            --seen->first;
        } else if (frequencies_.size() < kMostCounts) {
            frequencies_.emplace_back(-1, count);
        }
    }
    std::ranges::sort(frequencies_);
    const size_t tried = std::min(frequencies_.size(), kCountsTried);
    Double4 counts{};
    for (size_t i = 0; i < tried; ++i) counts[i] = frequencies_[i].second;
    return tried ? find_passage(counts, tried) : Passage{-HUGE_VAL, 0, 0, 0};
}

// Finds the run of pairs with the largest sum of evidence, by Kadane's method. Each count has a lane.
QuoteFinder::Passage QuoteFinder::find_passage(const Double4& counts, size_t tried) const {
    Passage likeliest{-HUGE_VAL, 0, 0, 0};
    run_vectorised([&, size = others_.size()] {
        constexpr Double4 zero{};
        Double4 sum{}, start{}, position{}, best = zero - HUGE_VAL, best_start{}, best_end{};
        for (size_t i = 0; i < size; ++i) {
            start = sum < kCut ? position : start;
            sum = sum < kCut ? zero + kCut : sum;
            const Double4 count = zero + others_[i];
            const Double4 evidence = count == counts ? zero + kHit : count < counts ? zero + kMiss : zero;
            sum += evidence * static_cast<double>(!repeats_[i]);
            position += 1;
            const Double4 total = sum + (i + 1 == size ? 0 : kCut);
            best_start = total >= best ? start : best_start;
            best_end = total >= best ? position : best_end;
            best = best > total ? best : total;
        }
        for (size_t i = 0; i < tried; ++i) {
            if (best[i] > likeliest.evidence)
                likeliest = {best[i], counts[i], static_cast<size_t>(best_start[i]),
                             static_cast<size_t>(best_end[i])};
        }
    });
    return likeliest;
}

// A word is quoted if a pair on either side of it is, and a subword as often as the words that hold it are.
void QuoteFinder::share_among_features(TextFeatures& text) {
    for (auto& family : extra_) family.clear();
    if (own_weight_ == 0) return;
    for (int family = 0; family < kFamilies; ++family) extra_[family].assign(text.bag(family).size(), 0);
    auto raise = [&](int family, u64 key, double weight) {
        if (weight == 0) return;
        double& extra = extra_[family][text.bag(family).find(key)];
        extra = std::max(extra, weight / own_weight_);
    };
    const auto words = text.tokens().keys();
    for (size_t i = 0; i < quoted_.size(); ++i) raise(Pairs, text.pairs()[i], quoted_[i]);
    for (size_t i = 0; i < words.size(); ++i) raise(Words, words[i], std::max(quoted_[i], quoted_[i + 1]));
    for (size_t word = 0; word < extra_[Words].size(); ++word) {
        if (extra_[Words][word] == 0) continue;
        for (const u64 key : text.subwords(word))
            extra_[Subwords][text.bag(Subwords).find(key)] += extra_[Words][word];
    }
}

}  // namespace tally
