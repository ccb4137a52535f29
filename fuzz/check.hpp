// What the fuzz targets share: an assertion that is never compiled out, and a comparison of tables.
#pragma once

#include <cstdio>
#include <cstdlib>

#include "counts/table.hpp"

#define CHECK(condition) check_at(condition, #condition, __FILE__, __LINE__)

inline void check_at(bool holds, const char* condition, const char* file, int line) {
    if (holds) return;
    std::fprintf(stderr, "%s:%d: check failed: %s\n", file, line, condition);
    std::abort();
}

inline bool is_same(const tally::CountTable& a, const tally::CountTable& b) {
    const auto ours = a.merge_runs();
    const auto theirs = b.merge_runs();
    return std::ranges::equal(ours->keys(), theirs->keys()) &&
           std::ranges::equal(ours->bytes(), theirs->bytes()) && a.features() == ours->size() &&
           b.features() == theirs->size();
}
