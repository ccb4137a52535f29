// Looks characters up in the generated Unicode table.
#include "text/unicode.hpp"

#include <vector>

namespace tally::unicode {

namespace {
#include "text/unicode_data.inc"
}

std::span<const CharRange> ranges() {
    return kRanges;
}

std::span<const Folding> foldings() {
    return kFoldings;
}

const CharProperties* common_properties() {
    static const std::vector<CharProperties> table = [] {
        std::vector<CharProperties> properties;
        properties.reserve(kCommon);
        for (const CharRange* range = kRanges; range->first < kCommon; ++range)
            properties.resize(std::min(range[1].first, kCommon), {range->kind, range->order, 0});
        for (std::uint16_t i = 0; kFoldings[i].character < kCommon; ++i)
            properties[kFoldings[i].character].folding = i + 1;
        return properties;
    }();
    return table.data();
}

CharProperties search_properties(u32 character) {
    const CharRange* range = std::ranges::upper_bound(kRanges, character, {}, &CharRange::first) - 1;
    const Folding* folding = std::ranges::lower_bound(kFoldings, character, {}, &Folding::character);
    const bool folds = folding != std::end(kFoldings) && folding->character == character;
    return {range->kind, range->order, static_cast<std::uint16_t>(folds ? folding - kFoldings + 1 : 0)};
}

}  // namespace tally::unicode
