// Makes the weights of the `auto` rule, for scoring, from a text column's counts and fitted coefficients.
#pragma once

#include <optional>

#include "scoring/auto_terms.hpp"
#include "scoring/weight_source.hpp"

namespace tally {

// A feature's weights are a slope times its family's size terms, plus a cell for each class that holds it.
// A row has only those cells and the slope, which takes a column for each family. So the size terms are
// multiplied once for a whole text, and the cost of a feature does not grow with the classes that lack it.
class AutoWeights : public WeightSource {
  public:
    // A family with no weights has no table. There are kTerms coefficients for each family.
    AutoWeights(std::array<const CountTable*, kFamilies> tables, bool multilabel,
                std::span<const double> coefficients);

    RowLayout layout() const override { return layout_; }
    void make_rows(Family family, std::span<const u64> keys, NewRows& made) const override;
    void finish(double* sum) const override;

  private:
    struct FamilyCounts {
        CountTable table;
        ClassSizes sizes;
    };

    std::array<std::optional<FamilyCounts>, kFamilies> families_;
    bool multilabel_;
    std::vector<float> coefficients_;
    RowLayout layout_;
};

}  // namespace tally
