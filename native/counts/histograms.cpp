// Makes and updates the histograms of a table's counts, and sums `rules.log1m_p` over them.
#include "counts/histograms.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_map>

namespace tally {

namespace {

// The standard hash of a double takes longer than the rest of the work on an entry.
struct HashBits {
    size_t operator()(double count) const {
        const u64 bits = std::bit_cast<u64>(count);
        return (bits ^ bits >> 32) * 0x9e3779b97f4a7c15 >> 32;
    }
};

// Returns log (1 − p) for a feature that none of a class's rows has.
double log1m_p_if_absent(double rows, double alpha) {
    return std::log((rows + alpha) / (rows + 2 * alpha));
}

// Returns what is added to that if some of the rows have it. Only rounding can make them more than all.
double log1m_p_change(double rows_with, double rows, double alpha) {
    return std::log((rows - std::max(std::min(rows_with, rows), 0.0) + alpha) / (rows + alpha));
}

size_t count_histograms(size_t classes, bool multilabel) {
    if (multilabel && !classes) throw std::invalid_argument("the table has no classes");
    return multilabel ? 2 * classes - 1 : classes;
}

}  // namespace

// How many features each bin of each histogram gains or loses.
class CountHistograms::Changes {
  public:
    // `is_changed` marks the classes in which the features' counts may have changed.
    Changes(bool multilabel, std::vector<u8> is_changed)
        : by_histogram(count_histograms(is_changed.size(), multilabel)),
          multilabel_(multilabel),
          is_changed_(std::move(is_changed)) {}

    // Adds a feature (sign 1) or removes it (sign -1).
    void add(Record record, i64 sign) {
        const size_t classes = is_changed_.size();
        double overall = 0;
        record.for_each([&](Entry entry) {
            if (is_changed_[entry.label]) by_histogram[entry.label][entry.rows] += sign;
            if (entry.label + 1 == classes) overall = entry.rows;
        });
        if (!multilabel_) return;
        record.for_each([&](Entry entry) {
            if (entry.label + 1 == classes) return;
            by_histogram[classes + entry.label][overall] -= sign;
            by_histogram[classes + entry.label][overall - entry.rows] += sign;
        });
    }

    // Each maps a count to a number of features.
    std::vector<std::unordered_map<double, i64, HashBits>> by_histogram;

  private:
    bool multilabel_;
    std::vector<u8> is_changed_;
};

CountHistograms::CountHistograms(const CountTable& table, bool multilabel)
    : table_(table),
      multilabel_(multilabel),
      histograms_(count_histograms(table.classes(), multilabel), std::make_shared<Histogram>()) {
    const auto run = table.merge_runs();
    Changes changes(multilabel, std::vector<u8>(table.classes(), true));
    for (size_t i = 0; i < run->size(); ++i) changes.add(run->record(i), 1);
    apply(changes);
}

CountHistograms CountHistograms::update(const CountTable& after, const CountTable& change) const {
    if (after.classes() != table_.classes() || change.classes() != table_.classes())
        throw std::invalid_argument("the tables have different classes");
    const auto run = change.merge_runs();
    std::vector<u8> is_changed(table_.classes());
    for (size_t i = 0; i < run->size(); ++i)
        run->record(i).for_each([&](Entry entry) { is_changed[entry.label] = true; });
    Changes changes(multilabel_, std::move(is_changed));
    Buffer<Record> records;
    table_.find(run->keys(), records);
    for (Record record : records) changes.add(record, -1);
    after.find(run->keys(), records);
    for (Record record : records) changes.add(record, 1);
    CountHistograms result = *this;
    result.table_ = after;
    result.apply(changes);
    return result;
}

void CountHistograms::apply(const Changes& changes) {
    std::vector<Bin> sorted;
    for (size_t index = 0; index < histograms_.size(); ++index) {
        if (changes.by_histogram[index].empty()) continue;
        sorted.clear();
        for (auto [count, features] : changes.by_histogram[index]) sorted.push_back({count, features});
        std::ranges::sort(sorted, {}, &Bin::count);
        const std::vector<Bin>& old = histograms_[index]->bins;
        auto histogram = std::make_shared<Histogram>();
        std::vector<Bin>& bins = histogram->bins;
        bins.reserve(old.size() + sorted.size());
        auto next = old.begin();
        for (Bin bin : sorted) {
            const auto stop = std::ranges::lower_bound(next, old.end(), bin.count, {}, &Bin::count);
            bins.insert(bins.end(), next, stop);
            next = stop;
            if (next != old.end() && next->count == bin.count) bin.features += (next++)->features;
            if (bin.features) bins.push_back(bin);
        }
        bins.insert(bins.end(), next, old.end());
        histograms_[index] = std::move(histogram);
    }
}

double CountHistograms::Histogram::sum_changes(double rows, double alpha) const {
    const std::lock_guard lock(mutex_);
    if (rows == last_rows_ && alpha == last_alpha_) return last_sum_;
    double sum = 0;
    for (Bin bin : bins) sum += static_cast<double>(bin.features) * log1m_p_change(bin.count, rows, alpha);
    last_rows_ = rows;
    last_alpha_ = alpha;
    last_sum_ = sum;
    return sum;
}

std::vector<double> CountHistograms::sum_log1m_p(std::span<const double> rows, double alpha) const {
    const size_t classes = table_.classes();
    if (rows.size() != classes) throw std::invalid_argument("each class needs its rows");
    auto sum = [&, features = static_cast<double>(table_.features())](size_t index, double size) {
        return features * log1m_p_if_absent(size, alpha) + histograms_[index]->sum_changes(size, alpha);
    };
    std::vector<double> sums(classes - multilabel_);
    for (size_t label = 0; label < sums.size(); ++label) {
        sums[label] = sum(label, rows[label]);
        if (!multilabel_) continue;
        const double rest = rows.back() - rows[label];
        sums[label] -= sum(classes - 1, rest) + histograms_[classes + label]->sum_changes(rest, alpha);
    }
    return sums;
}

}  // namespace tally
