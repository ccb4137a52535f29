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

}  // namespace

QuoteSummary QuoteFinder::find(TextFeatures& text, std::span<const double> removed) {
    for (auto& family : extra_) family.clear();
    const size_t label =
        multilabel_ ? removed.size() - 1 : std::ranges::max_element(removed) - removed.begin();
    const double own_weight = removed[label];
    const auto pairs = text.pairs();
    if (own_weight <= 0 || pairs.empty()) return {};

    pairs_.find(pairs, records_);
    others_.assign(pairs.size(), 0);
    quoted_.assign(pairs.size(), 0);
    repeats_.resize(pairs.size());
    KeyBag& bag = text.bag(Pairs);
    for (size_t i = 0; i < pairs.size(); ++i) {
        records_[i].for_each([&](Entry entry) {
            if (entry.label == label) others_[i] = std::max(entry.rows - own_weight, 0.0);
        });
        repeats_[i] = bag.first_position(bag.find(pairs[i])) != i;
    }

    Passage passage = find_likeliest_passage(kMostCopies * own_weight);
    QuoteSummary summary{.evidence = passage.evidence};
    for (size_t i = 0; i < pairs.size(); ++i)
        summary.rare += !repeats_[i] && others_[i] <= std::max(passage.count, own_weight);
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
    share_among_features(text, own_weight);
    return summary;
}

// Tries each of the few counts that most pairs have. If there is none, the result has a count of 0.
QuoteFinder::Passage QuoteFinder::find_likeliest_passage(double most_weight) {
    // A frequency is held as its negative, so that sorting puts the commonest count first.
    frequencies_.clear();
    for (const double count : others_) {
        if (count <= 0 || count > most_weight) continue;
        const auto seen = std::ranges::find(frequencies_, count, &std::pair<i64, double>::second);
        if (seen != frequencies_.end()) {
            --seen->first;
        } else if (frequencies_.size() < kMostCounts) {
            frequencies_.emplace_back(-1, count);
        }
    }
    std::ranges::sort(frequencies_);
    Passage best{-HUGE_VAL, 0, 0, 0};
    for (size_t i = 0; i < std::min(frequencies_.size(), kCountsTried); ++i) {
        const Passage passage = find_passage(frequencies_[i].second);
        if (passage.evidence > best.evidence) best = passage;
    }
    return best;
}

// Finds the run of pairs with the largest sum of evidence, by Kadane's method.
QuoteFinder::Passage QuoteFinder::find_passage(double count) const {
    Passage best{-HUGE_VAL, count, 0, 0};
    double sum = 0;
    for (size_t i = 0, start = 0; i < others_.size(); ++i) {
        if (sum < kCut) {
            sum = kCut;
            start = i;
        }
        if (!repeats_[i] && others_[i] <= count) sum += others_[i] == count ? kHit : kMiss;
        const double evidence = i + 1 == others_.size() ? sum : sum + kCut;
        if (evidence >= best.evidence) best = {evidence, count, start, i + 1};
    }
    return best;
}

// A word is quoted if a pair on either side of it is, and a subword as often as the words that hold it are.
void QuoteFinder::share_among_features(TextFeatures& text, double own_weight) {
    for (int family = 0; family < kFamilies; ++family) extra_[family].assign(text.bag(family).size(), 0);
    auto raise = [&](int family, u64 key, double weight) {
        double& extra = extra_[family][text.bag(family).find(key)];
        extra = std::max(extra, weight / own_weight);
    };
    const auto words = text.tokens().keys();
    for (size_t i = 0; i < quoted_.size(); ++i) raise(Pairs, text.pairs()[i], quoted_[i]);
    for (size_t i = 0; i < words.size(); ++i) raise(Words, words[i], std::max(quoted_[i], quoted_[i + 1]));
    for (size_t word = 0; word < extra_[Words].size(); ++word)
        for (const u64 key : text.subwords(word))
            extra_[Subwords][text.bag(Subwords).find(key)] += extra_[Words][word];
}

}  // namespace tally
