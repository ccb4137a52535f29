// The terms that `auto` blends, from one family's counts. docs/auto.md gives the formulas.
//
// A feature has four terms for each class that holds it, and four that are the same for all classes.
// Each term enters once for each gate. A saved recipe weighs exactly these, so they never change.
#pragma once

#include "features.hpp"
#include "scorer.hpp"
#include "table.hpp"

namespace tally {

constexpr size_t kGates = 3, kTerms = 4 * kGates;

// A family's coefficients: kTerms for each class, of the terms of its own cells and of the shared terms.
struct Coefficients {
    std::span<const double> cells, shared;
};

// Makes the weights of features from their counts. `classes` may leave out the table's last.
class Blend {
  public:
    Blend(Table table, size_t classes, Coefficients coefficients);

    size_t classes() const { return scales_.size(); }
    Weights weights(std::span<const u64> keys) const;

  private:
    Table table_;
    std::vector<double> scales_, cells_;
    std::vector<std::pair<size_t, std::vector<double>>> shared_;  // The shared terms that count, by class.
};

// Reads texts as if their counts were not in the tables. A text's `own` is its weight in each class.
class HeldOut {
  public:
    // One table for each family; those that the reading lacks are never looked at.
    HeldOut(std::array<const Table*, kFamilies> tables, Reading reading, size_t classes);

    // Writes each family's summed terms: kTerms at `cells + family * kTerms + class * stride`, and kTerms
    // at `shared + family * kTerms`. `measures` is as for Scorer. Returns how many cells it visited.
    size_t terms(std::string_view text, const double* own, float* cells, size_t stride, float* shared, double* measures);

    // The words that most favour one class over another, best first, each with its share of its pairs.
    std::vector<std::string> responsible(std::string_view text, const double* own, std::array<Coefficients, kFamilies>,
                                         size_t favoured, size_t against, size_t most);

  private:
    template <class Visit>
    void each_known(int family, const double* own, Visit visit);

    std::array<const Table*, kFamilies> tables_;
    Reading reading_;
    size_t classes_;
    Features features_;
    Buffer<Record> records_;
    Buffer<double> scales_;
    Buffer<Float4> sums_;
};

}  // namespace tally
