// Shares out margins among tokens. attribution.hpp gives the rule.
#include "scoring/attribution.hpp"

#include <stdexcept>

namespace tally {

namespace {

constexpr const char* kMismatch = "each feature needs exactly one margin";

// Reads texts in turn, and takes each one's margins from the front of those that are left.
class Attributor {
  public:
    Attributor(FeatureConfig config, bool distinct, FamilyMargins margins)
        : config_(config), distinct_(distinct), has_words_(!margins[Words].empty()), remaining_(margins) {
        // A family that adds nothing need not be read at all.
        config_.pairs &= !margins[Pairs].empty();
        config_.subwords &= !margins[Subwords].empty();
    }

    // Reads the next text, and returns the share of each of its tokens.
    Buffer<double> share_out(std::string_view text) {
        features_.read(text, config_);
        Buffer<double> shares = share_words();
        if (config_.pairs) add_pairs(shares);
        return shares;
    }

    // Reads the next text, and returns its top words.
    std::vector<WordShare> rank_words(std::string_view text, size_t most) {
        const Buffer<double> shares = share_out(text);
        KeyBag& words = features_.bag(Words);
        std::vector<double> totals(words.size());
        for (size_t i = 0; i < shares.size(); ++i)
            totals[words.find(features_.tokens().keys()[i])] += shares[i];

        std::vector<size_t> order;
        for (size_t word = 0; word < totals.size(); ++word)
            if (totals[word] > 0) order.push_back(word);
        std::ranges::stable_sort(order, std::greater(), [&](size_t word) { return totals[word]; });
        order.resize(std::min(order.size(), most));

        std::vector<WordShare> ranked;
        for (size_t word : order) ranked.emplace_back(features_.word(word), totals[word]);
        return ranked;
    }

    void check_all_used() const {
        for (std::span<const double> margins : remaining_)
            if (!margins.empty()) throw std::invalid_argument(kMismatch);
    }

  private:
    // Takes the margins of the current text's features in one family.
    std::span<const double> take(Family family) {
        const size_t count = features_.bag(family).size();
        std::span<const double>& remaining = remaining_[family];
        if (count > remaining.size()) throw std::invalid_argument(kMismatch);
        const std::span<const double> taken = remaining.first(count);
        remaining = remaining.subspan(count);
        return taken;
    }

    // Returns what each token gets from its word and from that word's subwords.
    Buffer<double> share_words() {
        KeyBag& words = features_.bag(Words);
        KeyBag& subwords = features_.bag(Subwords);
        std::vector<double> per_token(words.size());
        if (has_words_) std::ranges::copy(take(Words), per_token.begin());
        const std::span<const double> subword_margins = take(Subwords);
        for (size_t word = 0; word < words.size(); ++word) {
            for (u64 key : features_.subwords(word)) per_token[word] += subword_margins[subwords.find(key)];
            if (distinct_) per_token[word] /= words.count(word);
        }
        Buffer<double> shares;
        for (u64 key : features_.tokens().keys()) shares.push(per_token[words.find(key)]);
        return shares;
    }

    // Pair i lies between tokens i - 1 and i, so the first and the last pair have only one token each.
    void add_pairs(Buffer<double>& shares) {
        KeyBag& pairs = features_.bag(Pairs);
        const std::span<const double> margins = take(Pairs);
        auto share_of_pair = [&](size_t i) {
            const u32 pair = pairs.find(features_.pairs()[i]);
            const double margin = distinct_ ? margins[pair] / pairs.count(pair) : margins[pair];
            return i == 0 || i == shares.size() ? margin : margin / 2;
        };
        for (size_t i = 0; i < shares.size(); ++i) shares[i] += share_of_pair(i) + share_of_pair(i + 1);
    }

    FeatureConfig config_;
    bool distinct_, has_words_;
    FamilyMargins remaining_;
    TextFeatures features_;
};

}  // namespace

Buffer<double> share_among_tokens(std::string_view text, FeatureConfig config, bool distinct,
                                  FamilyMargins margins) {
    Attributor attributor(config, distinct, margins);
    Buffer<double> shares = attributor.share_out(text);
    attributor.check_all_used();
    return shares;
}

std::vector<std::vector<WordShare>> find_top_words(StringSpan texts, FeatureConfig config, bool distinct,
                                                   FamilyMargins margins, size_t most) {
    Attributor attributor(config, distinct, margins);
    std::vector<std::vector<WordShare>> rows;
    for (std::string_view text : texts) rows.push_back(attributor.rank_words(text, most));
    attributor.check_all_used();
    return rows;
}

}  // namespace tally
