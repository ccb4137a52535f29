// Word attribution: how much of a text's margin each token, and each distinct word, accounts for.
//
// A margin is the score of one class less that of another. The model has weights for pairs and subwords as
// well as for words, but a reader sees only words. So a token gets its word's margin, the margins of that
// word's subwords, and half of each of its two pairs. A pair with the text's edge has only one token, which
// gets all of it.
#pragma once

#include <string>
#include <vector>

#include "text/features.hpp"

namespace tally {

// For each family, the margin that one unit of each feature adds. Features are in the order in which
// TextFeatures lists them, text after text. An empty span means that the family adds nothing.
using FamilyMargins = std::array<std::span<const double>, kFamilies>;

// A word's text, and its share of a margin.
using WordShare = std::pair<std::string, double>;

// Returns each token's share of the margin. With `distinct`, a feature counts once however often it occurs,
// so its margin is divided evenly among its occurrences. Throws std::invalid_argument unless there is exactly
// one margin for each feature.
Buffer<double> share_among_tokens(std::string_view text, FeatureConfig config, bool distinct,
                                  FamilyMargins margins);

// Returns, for each text, the `most` words whose tokens' shares have the largest positive sums. The largest
// comes first, and a tie goes to the word that occurs first. Throws as share_among_tokens does.
std::vector<std::vector<WordShare>> find_top_words(StringSpan texts, FeatureConfig config, bool distinct,
                                                   FamilyMargins margins, size_t most);

}  // namespace tally
