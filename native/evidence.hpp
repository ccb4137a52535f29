// The terms that `auto` blends, from one family's counts. docs/auto.md gives the formulas.
//
// A saved recipe weighs exactly these terms, so they never change.
#pragma once

#include "features.hpp"
#include "scorer.hpp"
#include "table.hpp"

namespace tally {

// A feature has four terms for each class that holds it, and each enters once for each gate.
// The last terms are the gates themselves, times the size of the class.
constexpr size_t kGates = 3, kCellTerms = 4 * kGates, kTerms = kCellTerms + 4;

// What the terms need to know of the classes. With `multilabel`, the table's last class is all rows.
struct Sizes {
    Sizes(const Table& table, bool multilabel);

    size_t classes;
    double mean;
    std::vector<double> logs;  // Of each class's size over the mean.
};

// Makes the weights of features from their counts and kTerms coefficients.
class Blend {
  public:
    Blend(Table table, bool multilabel, std::span<const double> coefficients);

    size_t classes() const { return sizes_.classes; }
    Weights weights(std::span<const u64> keys) const;

  private:
    Table table_;
    Sizes sizes_;
    std::vector<double> scales_, coefficients_;
};

// Reads texts as if their counts were not in the tables. A text's `own` is its weight in each class.
class HeldOut {
  public:
    // One table for each family; those that the reading lacks are never looked at.
    HeldOut(std::array<const Table*, kFamilies> tables, Reading reading, bool multilabel);

    size_t classes() const { return sizes_[0].classes; }
    // Adds each family's summed terms to the kTerms at `out + class * stride + family * kTerms`, and sets
    // `measures` as Scorer does. Returns how many cells it visited.
    size_t terms(std::string_view text, const double* own, float* out, size_t stride, double* measures);

    // The words that most favour one class over another, best first, each with its share of its pairs.
    // An index past the classes stands for none. There are kTerms coefficients for each family.
    std::vector<std::pair<std::string, double>> responsible(std::string_view text, const double* own,
                                                            const double* coefficients, size_t favoured,
                                                            size_t against, size_t most);

  private:
    template <class Visit>
    void each_known(int family, const double* own, Visit visit);

    std::array<const Table*, kFamilies> tables_;
    std::array<Sizes, kFamilies> sizes_;
    Reading reading_;
    Features features_;
    Buffer<Record> records_;
    Buffer<double> scales_;
    Buffer<Float4> sums_;
};

}  // namespace tally
