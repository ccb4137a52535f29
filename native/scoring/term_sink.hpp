// TermSink, which receives the terms of left-out rows.
//
// With many classes, all the terms of all the classes would be far more than tuning needs. It needs a score
// for every class, and the terms themselves for only a few. So a sink keeps either the one or the other.
#pragma once

#include "util/buffer.hpp"
#include "util/simd.hpp"

namespace tally {

struct TermSink {
    size_t rows, classes, width;  // `width` is the number of terms.
    // If the sink keeps scores, this is by row and class. Otherwise it is by candidate and term.
    float* out;
    // To keep scores: the coefficients, by row and term.
    const float* coefficients = nullptr;
    // To keep terms: each candidate's class. Those of a row are from `starts[row]` to `starts[row + 1]`, in
    // ascending order.
    const i64 *starts = nullptr, *candidates = nullptr;

    bool keeps_scores() const { return coefficients != nullptr; }

    // Returns the number of classes whose terms are wanted for a row.
    size_t count_wanted(size_t row) const {
        return keeps_scores() ? classes : static_cast<size_t>(starts[row + 1] - starts[row]);
    }

    // Calls `visit(index, label)` for each of those classes.
    template <class Visit>
    [[gnu::always_inline]] void for_each_wanted(size_t row, Visit visit) const {
        const size_t count = count_wanted(row);
        if (count == classes) {  // This loop vectorises.
            for (size_t label = 0; label < count; ++label) visit(label, label);
        } else {
            const i64* labels = candidates + starts[row];
            for (size_t i = 0; i < count; ++i) visit(i, static_cast<size_t>(labels[i]));
        }
    }

    // Where a term of a row's first candidate is kept. Those of its next ones are `width` apart.
    float* locate(size_t row, size_t term) const {
        return out + static_cast<size_t>(starts[row]) * width + term;
    }

    // Adds one term of one row. `get_term(index, label)` returns it for each class that is wanted.
    template <class GetTerm>
    [[gnu::always_inline]] void add(size_t row, size_t term, GetTerm get_term) const {
        if (keeps_scores()) {
            const float coefficient = coefficients[row * width + term];
            float* scores = out + row * classes;
            for (size_t label = 0, end = classes; label < end; ++label)
                scores[label] += coefficient * get_term(label, label);
        } else {
            for_each_wanted(row, [&, to = locate(row, term)](size_t i, size_t label) {
                to[i * width] += get_term(i, label);
            });
        }
    }

    // Adds four terms of one row, which are `factors` times `by_class[label]`.
    [[gnu::always_inline]] void add_four(size_t row, size_t term, Float4 factors,
                                         const float* by_class) const {
        if (keeps_scores()) {
            const float slope = sum_lanes(factors * load<Float4>(coefficients + row * width + term));
            float* scores = out + row * classes;
            for (size_t label = 0, end = classes; label < end; ++label)
                scores[label] += slope * by_class[label];
        } else {
            for_each_wanted(row, [=, to = locate(row, term), step = width](size_t i, size_t label) {
                store(to + i * step, load<Float4>(to + i * step) + factors * by_class[label]);
            });
        }
    }
};

}  // namespace tally
