// What the drivers share.
#pragma once

#include <cstdio>
#include <cstdlib>

#include "counts/table.hpp"

#define CHECK(condition) \
    ((condition) ? void() : (std::fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), std::abort()))

inline bool same(const tally::Table& a, const tally::Table& b) {
    auto ours = a.whole(), theirs = b.whole();
    return std::ranges::equal(ours->keys(), theirs->keys()) && std::ranges::equal(ours->bytes(), theirs->bytes()) &&
           a.features() == ours->size() && b.features() == theirs->size();
}
