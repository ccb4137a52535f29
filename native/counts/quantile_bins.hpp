// QuantileBins, which keeps a number column's values in bins of about equal rows while its counts change.
#pragma once

#include "counts/table.hpp"

namespace tally {

// The table is a histogram: each feature's spelling is the eight bytes of a number.
//
// A new row moves only a few values into another bin, so an update reads the counts of just those. The sums
// are exact, and so the bins are the same as if they were made at once.
class QuantileBins {
  public:
    // With `multilabel`, the table's last class holds all the rows.
    QuantileBins(const CountTable& table, bool multilabel, u32 most_bins);

    // Returns the bins of `after`, which is this one's table with `change` added or subtracted.
    QuantileBins update(const CountTable& after, const CountTable& change) const;

    size_t classes() const { return table_.classes(); }
    // Returns the lowest value of each bin but the first. No bin is empty, unless the table is.
    Buffer<double> list_edges() const;
    // Returns the rows by class and bin.
    Buffer<double> list_rows() const;

  private:
    static constexpr u32 kNoBin = UINT32_MAX;
    struct Value {
        double number, rows;
        u64 key;
        u32 bin = kNoBin;  // The bin whose sums hold its counts.
    };

    // Reads the values of these keys from the table, in ascending order. Those that it lacks are left out.
    std::vector<Value> read_values(std::span<const u64> keys) const;
    // Adds a value's counts in `table` to its bin (sign 1), or takes them out (sign -1).
    void add_to_bin(const CountTable& table, const Value& value, double sign);
    // Moves each value into the bin where it now belongs.
    void assign_bins();

    CountTable table_;
    bool multilabel_;
    u32 most_bins_;
    std::vector<Value> values_;   // In ascending order.
    std::vector<double> rows_;    // By bin and class. Some of these bins may be empty.
    std::vector<size_t> starts_;  // Where in `values_` each bin that is not empty starts.
};

}  // namespace tally
