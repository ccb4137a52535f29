// The `auto` rule's terms for training texts, each computed as if that text had not been counted.
//
// Counts subtract, so every training row can serve as a held-out row. Tuning fits the coefficients to these
// terms, and the audit uses them to say why a label looks wrong.
#pragma once

#include <optional>

#include "counts/table.hpp"
#include "scoring/term_sink.hpp"
#include "text/features.hpp"

namespace tally {

struct LeftOutTexts {
    // There is one table for each family. For a family that the config lacks, any of the others will do.
    std::array<const CountTable*, kFamilies> tables;
    FeatureConfig config;
    bool multilabel;
    StringSpan texts;
    const double* removed;  // The weight that each text has in each of the tables' classes.
    // If this is given, the passages of a text that other rows quote leave those rows too.
    std::optional<double> min_quote_evidence = {};
};

struct TextMeasures {
    Buffer<double> known_and_total;  // For each text, the token mass of its known words and of all its words.
    Buffer<u64> work;                // For each text, in entries read, so that the caller can bound its time.
};

// Sums the terms of each text's features, and adds them to the sink's from `first` on: kTerms for each
// family. Without `uses_words`, those of the words are left as they are.
TextMeasures add_text_terms(const LeftOutTexts& texts, bool uses_words, const TermSink& sink, size_t first);

// Returns a margin for each feature of each text: its weight for the class `favoured[row]` less that for
// `against[row]`. An index past the classes has a weight of zero. There are kTerms coefficients for each
// family.
std::array<Buffer<double>, kFamilies> compute_margins(const LeftOutTexts& texts, const double* coefficients,
                                                      const i64* favoured, const i64* against);

}  // namespace tally
