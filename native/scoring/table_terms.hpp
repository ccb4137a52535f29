// The `auto` rule's terms for the cells of a table, each computed as if its row had not been counted.
//
// With several labels a row, counts have an extra last class of all rows, and a label's term is that of its
// own rows less that of the rest.
#pragma once

#include "scoring/term_sink.hpp"

namespace tally {

struct LeftOutRows {
    const double* removed;  // The weight that each of the sink's rows has in each class of the counts.
    bool multilabel;
};

// The counts of some values of a column: categories, bins, or cells of a cross.
struct ValueCounts {
    const double* counts;  // By value and class.
    const double* totals;  // All the rows of each class.
    double prior_rows;     // Each value starts with this many rows, shared as the totals are.
};

// Adds the term of kinds/tokens/value_term.py. `indices` has each row's value, or -1 if the row gets no term.
// Returns, for each row, whether any other row has its value.
Buffer<u8> add_value_term(const ValueCounts& counts, const i64* indices, LeftOutRows rows,
                          const TermSink& sink, size_t term);

// Adds m z - m² / 2, where m is the mean of z in the class, given one more row at z = 0. `counted` and `sums`
// hold each class's rows and Σ z, and with several labels those of all the rests come first. A row whose z is
// NaN gets no term.
void add_gaussian_term(const double* counted, const double* sums, const double* z, LeftOutRows rows,
                       const TermSink& sink, size_t term);

}  // namespace tally
