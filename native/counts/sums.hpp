// Tables whose records are sums of other records: the sum of many tables, and the subwords of a table of
// words.
#pragma once

#include "counts/table.hpp"

namespace tally {

// Returns the sum of one or more tables that have the same classes. It reads each of them once, whereas
// adding them one at a time would write the records that they share again and again.
CountTable add_up(std::span<const CountTable> tables);

// Returns the table of subwords. Each one's counts are the sums of those of the words that hold it, so the
// texts are not needed.
CountTable count_subwords(const CountTable& words);

}  // namespace tally
