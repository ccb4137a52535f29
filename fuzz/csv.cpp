// Reads arbitrary bytes as CSV. Whatever is split into cells must be split into the same cells once they have
// been joined again.
#include "parse/csv.hpp"

#include "check.hpp"
#include "parse/csv_quotes.hpp"

using namespace tally;

namespace {

std::vector<std::vector<std::string_view>> view_cells(const std::vector<CsvColumn>& columns) {
    std::vector<std::vector<std::string_view>> cells;
    for (const auto& [bytes, offsets] : columns) {
        const auto* text = reinterpret_cast<const char*>(bytes.data());
        cells.emplace_back();
        for (size_t i = 1; i < offsets.size(); ++i)
            cells.back().emplace_back(text + offsets[i - 1], text + offsets[i]);
    }
    return cells;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const u8* data, size_t size) {
    const std::string_view text(reinterpret_cast<const char*>(data), size);
    for (char separator : {',', '\t'}) {
        split_csv(text, separator, 1);  // Text that was never checked must do no harm either.
        const auto columns = split_csv(text.substr(0, valid_csv_prefix(text, 0, separator)), separator, 2);
        if (!columns) continue;
        const auto cells = view_cells(*columns);
        const std::vector<std::span<const std::string_view>> spans(cells.begin(), cells.end());
        const Buffer<u8> joined = join_csv(spans, separator);
        const auto again =
            split_csv({reinterpret_cast<const char*>(joined.data()), joined.size()}, separator, 2);
        CHECK(again && view_cells(*again) == cells);
    }
    return 0;
}
