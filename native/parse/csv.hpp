// Splits delimited text into columns of cells, and joins columns of cells into delimited text.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "util/buffer.hpp"

namespace tally {

// The cells of one column, laid out as Arrow's strings are: cell i is `bytes[offsets[i]:offsets[i + 1]]`.
struct CsvColumn {
    Buffer<u8> bytes;
    Buffer<std::int32_t> offsets;
};

// Returns the columns of some whole records, which `valid_csv_prefix` has passed. Empty lines are skipped.
// Returns nothing unless every record has `width` cells and ends with a line break.
std::optional<std::vector<CsvColumn>> split_csv(std::string_view text, char separator, size_t width);

// Returns a line for each row of the columns, which must be equally long. Only a cell that holds the
// separator, a quote or a line break is put in quotes.
Buffer<u8> join_csv(std::span<const std::span<const std::string_view>> columns, char separator);

}  // namespace tally
