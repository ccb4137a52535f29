// The terms of evidence put to use: as weights, and as the terms of a text that is left out.
#pragma once

#include <deque>
#include <string>

#include "scoring/auto_terms.hpp"
#include "scoring/scorer.hpp"

namespace tally {

// Makes the weights of features from their counts and kTerms coefficients.
class Blend {
  public:
    Blend(Table table, bool multilabel, std::span<const double> coefficients);

    size_t classes() const { return sizes_.classes; }
    Weights weights(std::span<const u64> keys) const;

  private:
    Table table_;
    ClassSizes sizes_;
    std::vector<float> coefficients_;
};

// Reads texts as if their counts were not in the tables. A text's `own` is its weight in each slot.
class HeldOut {
  public:
    // One table for each family; those that the reading lacks are never looked at.
    HeldOut(std::array<const Table*, kFamilies> tables, Reading reading, bool multilabel);

    size_t classes() const { return sizes_[0].classes; }
    // Adds each family's summed terms to the kTerms at `out + class * stride + family * kTerms`, and sets
    // `measures` as Scorer does. Returns how many cells it visited.
    size_t terms(std::string_view text, const double* own, float* out, size_t stride, double* measures);

    // Appends, for each family, a margin for each of the text's features: its weight for the class `favoured`
    // less that for `against`. An index past the classes has a weight of zero. There are kTerms coefficients
    // for each family.
    void append_margins(std::string_view text, const double* own, const double* coefficients, size_t favoured,
                        size_t against, std::array<Buffer<double>, kFamilies>& margins);

  private:
    template <class Visit>
    void each_known(int family, const double* own, Visit visit);

    std::array<const Table*, kFamilies> tables_;
    std::deque<ClassSizes> sizes_;
    std::deque<Evidence> evidence_;
    Reading reading_;
    Features features_;
    Buffer<Record> records_;
    Buffer<float> sums_;
};

}  // namespace tally
