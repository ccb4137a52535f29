// Texts to tables of counts.
#pragma once

#include "text/features.hpp"
#include "counts/table.hpp"

namespace tally {

// Row `rows[i]` belongs to class `labels[i]`, with the weight `weights[rows[i]]`.
struct Memberships {
    std::span<const i64> rows, labels;
    std::span<const double> weights;
    size_t classes;

    // Throws unless all this fits a batch of `size` rows.
    void check(size_t size) const;
};

// The table of words and, if the reading has pairs, the table of pairs.
std::vector<Table> count(Texts texts, const Memberships& members, const Reading& reading);

// The table of subwords: each one's counts are the sums of those of the words that hold it.
Table count_subwords(const Table& words);

}  // namespace tally
