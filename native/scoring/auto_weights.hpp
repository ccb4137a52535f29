// Makes the weights of the `auto` rule, for scoring, from one family's counts and fitted coefficients.
#pragma once

#include "scoring/auto_terms.hpp"
#include "scoring/scorer.hpp"

namespace tally {

// Threads may share it.
class AutoWeights {
  public:
    // There must be kTerms coefficients.
    AutoWeights(CountTable table, bool multilabel, std::span<const double> coefficients);

    size_t classes() const { return sizes_.classes; }
    WeightLookup look_up(std::span<const u64> keys) const;

  private:
    CountTable table_;
    ClassSizes sizes_;
    std::vector<float> coefficients_;
};

}  // namespace tally
