// A sparse table of (feature, class) → counts. It never changes: arithmetic makes a new one.
#pragma once

#include <bit>
#include <memory>
#include <vector>

#include "counts/record.hpp"

namespace tally {

// Records in the order of their keys.
class Run {
  public:
    Run() = default;
    // Over bytes that `owner` keeps alive. Throws Damaged unless they hold one record for each key.
    Run(std::span<const u64> keys, std::span<const u8> bytes, std::shared_ptr<void> owner);

    void reserve(size_t features, size_t bytes);
    void append(u64 key, Record record);
    // Appends a record with at most `most` cells, which `make` passes to the CellWriter that it is given.
    // If there are none it appends nothing, unless `keep_empty`. Returns whether there were any.
    template <class Make>
    [[gnu::always_inline]] bool write(u64 key, std::string_view spelling, size_t most, Make make, bool keep_empty = false) {
        const size_t start = own_bytes_.size();
        u8* size = put_varint(spelling.size(), own_bytes_.extend(spelling.size() + most * kMostCellBytes + 20));
        if (spelling.size() == sizeof(u64)) std::memcpy(size, spelling.data(), sizeof(u64));  // A pair's: no call.
        else if (!spelling.empty()) std::memcpy(size, spelling.data(), spelling.size());
        size += spelling.size();
        CellWriter writer{size + 1};
        make(writer);
        u8 *cells = size + 1, *out = writer.out;
        const auto bytes = static_cast<size_t>(out - cells);
        if (bytes >= 0x80) [[unlikely]] {  // The size needs more than the one byte that was left for it.
            const size_t more = (std::bit_width(bytes) - 1) / 7;
            out = static_cast<u8*>(std::memmove(cells + more, cells, bytes)) + bytes;
        }
        put_varint(bytes, size);
        own_bytes_.resize(bytes || keep_empty ? static_cast<size_t>(out - own_bytes_.data()) : start);
        if (bytes || keep_empty) own_keys_.push(key), offsets_.push(start);
        return bytes;
    }
    void finish();  // Call once, after the last record.

    size_t size() const { return keys_.size(); }
    std::span<const u64> keys() const { return keys_; }
    std::span<const u8> bytes() const { return bytes_; }
    Record record(size_t index) const {
        ByteReader<false> reader{bytes_.data() + offsets_[index], nullptr};
        return Record::read(reader);
    }

    static constexpr size_t kAbsent = ~size_t{0};
    size_t index(u64 key) const {
        size_t slot = key >> shift_, i = directory_[slot], end = directory_[slot + 1];
        if (end - i > 16) [[unlikely]] i = std::lower_bound(&keys_[i], keys_.data() + end, key) - keys_.data();
        while (i < end && keys_[i] < key) ++i;
        return i < end && keys_[i] == key ? i : kAbsent;
    }
    // The index of each key, with memory fetched ahead of need.
    void indices(std::span<const u64> keys, size_t* out) const;
    void prefetch(size_t index) const { __builtin_prefetch(bytes_.data() + offsets_[index]); }

  private:
    void make_directory();

    std::span<const u64> keys_;
    std::span<const u8> bytes_;
    Buffer<u64> own_keys_, offsets_;
    Buffer<u8> own_bytes_;
    std::shared_ptr<void> owner_;
    Buffer<u32> directory_;  // Where the keys with each prefix start. Keys are hashes, so prefixes are even.
    int shift_ = 63;
};

// Subtracting would leave counts that no rows can have.
struct Overdrawn : std::runtime_error {
    using std::runtime_error::runtime_error;
};

class Table {
  public:
    // Throws Damaged if a cell is not sound.
    Table(Run run, size_t classes);
    // For a run that is known to be sound, and each class's totals.
    Table(Run run, std::vector<double> rows, std::vector<double> occurrences);

    size_t features() const { return features_; }
    size_t classes() const { return rows_.size(); }
    // Each class's counts, summed over the features.
    const std::vector<double>& rows() const { return rows_; }
    const std::vector<double>& occurrences() const { return occurrences_; }

    Record find(u64 key) const;
    void find(std::span<const u64> keys, Buffer<Record>& records) const;

    // This table with `other` added (sign 1) or subtracted (sign −1), at a cost that follows `other`'s size.
    Table plus(const Table& other, double sign) const;
    // With class i renamed `labels[i]`, of `classes`. Classes that meet are joined; one at −1 is dropped.
    Table relabelled(std::span<const i64> labels, size_t classes) const;
    // All the features, in one run.
    std::shared_ptr<const Run> whole() const;

  private:
    // Oldest first, each under half the size of the one before. A later record replaces an earlier one,
    // and one with no cells stands for a feature that has gone.
    std::vector<std::shared_ptr<const Run>> runs_;
    std::vector<double> rows_, occurrences_;
    size_t features_ = 0;
};

}  // namespace tally
