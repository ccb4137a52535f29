#include "text/unicode.hpp"

#include <vector>

namespace tally::unicode {

namespace {
#include "text/unicode_data.inc"
}

std::span<const Range> ranges() { return kRanges; }
std::span<const Spelling> spellings() { return kSpellings; }

const Properties* common() {
    static const std::vector<Properties> table = [] {
        std::vector<Properties> made;
        made.reserve(kCommon);
        for (const Range* range = kRanges; range->first < kCommon; ++range)
            made.resize(std::min(range[1].first, kCommon), {range->kind, range->order, 0});
        for (std::uint16_t i = 0; kSpellings[i].character < kCommon; ++i) made[kSpellings[i].character].spelling = i + 1;
        return made;
    }();
    return table.data();
}

Properties search(u32 character) {
    const Range* range = std::ranges::upper_bound(kRanges, character, {}, &Range::first) - 1;
    const Spelling* spelling = std::ranges::lower_bound(kSpellings, character, {}, &Spelling::character);
    bool respelled = spelling != std::end(kSpellings) && spelling->character == character;
    return {range->kind, range->order, static_cast<std::uint16_t>(respelled ? spelling - kSpellings + 1 : 0)};
}

}  // namespace tally::unicode
