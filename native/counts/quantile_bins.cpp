// Sorts a histogram's values, and sums their counts by bin.
#include "counts/quantile_bins.hpp"

#include <algorithm>
#include <numeric>

namespace tally {

namespace {

// Weights are multiples of 2^-20, so sums below this are never rounded.
constexpr double kExactRows = 0x1p33;

bool has_exact_sums(const CountTable& table) {
    return std::accumulate(table.rows().begin(), table.rows().end(), 0.0) < kExactRows;
}

double read_number(Record record) {
    const bool has_number = record.spelling.size() == sizeof(double);
    const double number = has_number ? load<double>(record.spelling.data()) : NAN;
    if (std::isnan(number)) throw std::invalid_argument("a histogram holds what is not a number");
    return number;
}

}  // namespace

QuantileBins::QuantileBins(const CountTable& table, bool multilabel, u32 most_bins)
    : table_(table), multilabel_(multilabel), most_bins_(most_bins), rows_(most_bins * table.classes()) {
    if (!most_bins) throw std::invalid_argument("there must be a bin");
    values_ = read_values(table.merge_runs()->keys());
    assign_bins();
}

QuantileBins QuantileBins::update(const CountTable& after, const CountTable& change) const {
    if (after.classes() != classes()) throw std::invalid_argument("the tables have different classes");
    if (!has_exact_sums(table_) || !has_exact_sums(after)) return {after, multilabel_, most_bins_};
    const auto changed = change.merge_runs();
    QuantileBins result = *this;
    std::vector<Value>& values = result.values_;

    // Take the changed values out with their old counts, and put those that remain back with their new ones.
    for (const Value& old : read_values(changed->keys())) {
        const auto value = std::ranges::lower_bound(values, old.number, {}, &Value::number);
        if (value == values.end() || value->bin == kNoBin) continue;
        result.add_to_bin(table_, *value, -1);
        value->bin = kNoBin;
    }
    std::erase_if(values, [](const Value& value) { return value.bin == kNoBin; });
    result.table_ = after;
    const std::vector<Value> added = result.read_values(changed->keys());
    const auto first_added = values.insert(values.end(), added.begin(), added.end());
    std::ranges::inplace_merge(values, first_added, {}, &Value::number);
    result.assign_bins();
    return result;
}

std::vector<QuantileBins::Value> QuantileBins::read_values(std::span<const u64> keys) const {
    Buffer<Record> records;
    table_.find(keys, records);
    std::vector<Value> values;
    for (size_t i = 0; i < keys.size(); ++i) {
        if (!records[i]) continue;
        double rows = 0;
        records[i].for_each([&](Entry entry) {
            if (!multilabel_ || entry.label + 1 == classes()) rows += entry.rows;
        });
        values.push_back({read_number(records[i]), rows, keys[i]});
    }
    std::ranges::sort(values, {}, &Value::number);
    return values;
}

void QuantileBins::add_to_bin(const CountTable& table, const Value& value, double sign) {
    double* rows = rows_.data() + value.bin * classes();
    table.find(value.key).for_each([&](Entry entry) { rows[entry.label] += sign * entry.rows; });
}

void QuantileBins::assign_bins() {
    double total = 0, so_far = 0;
    for (const Value& value : values_) total += value.rows;
    total = std::max(total, 1e-300);
    starts_.clear();
    u32 bin = 0;
    for (size_t i = 0; i < values_.size(); ++i) {
        Value& value = values_[i];
        so_far += value.rows;
        // A value goes to the bin in which its middle row lies, so a very common one has a bin to itself.
        const double place = (so_far - value.rows / 2) * most_bins_ / total;
        const u32 before = bin;
        while (bin + 1 < most_bins_ && place >= bin + 1) ++bin;
        if (i == 0 || bin != before) starts_.push_back(i);
        if (value.bin == bin) continue;
        if (value.bin != kNoBin) add_to_bin(table_, value, -1);
        value.bin = bin;
        add_to_bin(table_, value, 1);
    }
}

Buffer<double> QuantileBins::list_edges() const {
    Buffer<double> edges;
    for (size_t i = 1; i < starts_.size(); ++i) edges.push(values_[starts_[i]].number);
    return edges;
}

Buffer<double> QuantileBins::list_rows() const {
    const size_t bins = std::max<size_t>(starts_.size(), 1);
    Buffer<double> rows;
    rows.zero(classes() * bins);
    for (size_t i = 0; i < starts_.size(); ++i)
        for (size_t label = 0; label < classes(); ++label)
            rows[label * bins + i] = rows_[values_[starts_[i]].bin * classes() + label];
    return rows;
}

}  // namespace tally
