// The `auto` rule's terms for a training text, computed as if that text had not been counted.
//
// Counts subtract, so every training row can serve as a held-out row. Tuning fits the coefficients to these
// terms, and the audit uses them to say why a label looks wrong.
#pragma once

#include <deque>
#include <optional>

#include "scoring/auto_terms.hpp"
#include "scoring/quotes.hpp"
#include "text/features.hpp"

namespace tally {

// In both methods, `removed[label]` is the weight that the text has in each of the tables' classes.
class LooTerms {
  public:
    // There is one table for each family. For a family that the config lacks, any of the others will do.
    // With `min_quote_evidence`, the passages of a text that other rows quote leave those rows too.
    LooTerms(std::array<const CountTable*, kFamilies> tables, FeatureConfig config, bool multilabel,
             std::optional<double> min_quote_evidence = {});

    size_t classes() const { return sizes_[0].classes; }

    // Sums the terms of the text's features, and adds them to the kTerms numbers that start at
    // `out + label * stride + family * kTerms`. Sets `known_and_total` to the token mass of the text's known
    // words and of all its words. Returns the work done, in entries, so that the caller can bound its time.
    size_t add_terms(std::string_view text, const double* removed, float* out, size_t stride,
                     double* known_and_total);

    // Appends a margin for each of the text's features: its weight for the class `favoured` less that for
    // `against`. An index past the classes has a weight of zero. There are kTerms coefficients for each
    // family.
    void append_margins(std::string_view text, const double* removed, const double* coefficients,
                        size_t favoured, size_t against, std::array<Buffer<double>, kFamilies>& margins);

  private:
    template <class Visit>
    void for_each_known(int family, const double* removed, Visit visit);

    std::array<const CountTable*, kFamilies> tables_;
    std::deque<ClassSizes> sizes_;  // A deque never moves its elements, and `auto_terms_` refers to them.
    std::deque<AutoTerms> auto_terms_;
    FeatureConfig config_;
    std::optional<QuoteFinder> quotes_;
    TextFeatures features_;
    Buffer<Record> records_;
    Buffer<float> sums_;
};

}  // namespace tally
