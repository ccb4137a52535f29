// CountTable, a sparse table of counts by feature and class, and the sorted runs that it is made of.
#pragma once

#include <bit>
#include <memory>
#include <vector>

#include "counts/record.hpp"

namespace tally {

// Records in the order of their keys. A run is either built a record at a time, or laid over existing arrays.
class SortedRun {
  public:
    SortedRun() = default;
    // Uses arrays that `owner` keeps alive. Throws CorruptModel unless there is one record for each key.
    SortedRun(std::span<const u64> keys, std::span<const u8> bytes, std::shared_ptr<void> owner);

    // To build a run, call append or write with ascending keys, and then finish.
    void reserve(size_t features, size_t bytes);
    void append(u64 key, Record record);
    // Appends the records of `other` from index `start` up to `stop`, as they are.
    void append(const SortedRun& other, size_t start, size_t stop);
    // Appends a record whose entries, at most `most_entries` of them, `fill` writes to an EntryWriter.
    // Returns whether there were any. A record with none is dropped, unless `keep_empty`.
    template <class Fill>
    [[gnu::always_inline]] bool write(u64 key, std::string_view spelling, size_t most_entries, Fill fill,
                                      bool keep_empty = false) {
        const size_t start = own_bytes_.size();
        u8* at = own_bytes_.extend(spelling.size() + most_entries * kMostEntryBytes + 2 * kMostVarintBytes);
        at = put_varint(spelling.size(), at);
        if (spelling.size() == sizeof(u64)) {  // Every pair has this size, and a fixed size needs no call.
            std::memcpy(at, spelling.data(), sizeof(u64));
        } else if (!spelling.empty()) {
            std::memcpy(at, spelling.data(), spelling.size());
        }
        // The entries' size comes before them but is not known yet. It nearly always fits in one byte.
        u8* size_field = at + spelling.size();
        u8* entries = size_field + 1;
        EntryWriter writer{entries};
        fill(writer);
        u8* end = writer.out;
        const auto size = static_cast<size_t>(end - entries);
        if (size >= 0x80) [[unlikely]] {
            const size_t extra = (std::bit_width(size) - 1) / 7;
            std::memmove(entries + extra, entries, size);
            end += extra;
        }
        put_varint(size, size_field);
        const bool keep = size || keep_empty;
        own_bytes_.resize(keep ? static_cast<size_t>(end - own_bytes_.data()) : start);
        if (keep) {
            own_keys_.push(key);
            offsets_.push(start);
        }
        return size != 0;
    }
    void finish();

    size_t size() const { return keys_.size(); }
    std::span<const u64> keys() const { return keys_; }
    std::span<const u8> bytes() const { return bytes_; }
    const u8* address(size_t index) const { return bytes_.data() + offsets_[index]; }
    Record record(size_t index) const {
        ByteReader<false> reader{address(index), nullptr};
        return Record::read(reader);
    }

    static constexpr size_t kAbsent = ~size_t{0};
    // Returns a key's index, or kAbsent.
    size_t find(u64 key) const {
        const size_t prefix = key >> shift_;
        size_t i = directory_[prefix];
        const size_t end = directory_[prefix + 1];
        if (end - i <= 5 && i + 5 <= size()) [[likely]] {
            // Counting the smaller keys takes no branch. Those past `end` are all larger.
            const u64* first = &keys_[i];
            i += (first[0] < key) + (first[1] < key) + (first[2] < key) + (first[3] < key);
        } else {
            i = std::lower_bound(keys_.data() + i, keys_.data() + end, key) - keys_.data();
            if (i == end) return kAbsent;
        }
        return i | -size_t{keys_[i] != key};
    }
    // Finds many keys. This is quicker than one at a time, since their cache misses overlap.
    void find(std::span<const u64> keys, size_t* indices) const;
    void prefetch(size_t index) const { __builtin_prefetch(address(index)); }

  private:
    void make_directory();

    // These view either `own_keys_` and `own_bytes_`, or the arrays that `owner_` keeps alive.
    std::span<const u64> keys_;
    std::span<const u8> bytes_;
    Buffer<u64> own_keys_;
    Buffer<u64> offsets_;  // Where each record starts in `bytes_`.
    Buffer<u8> own_bytes_;
    std::shared_ptr<void> owner_;
    // Where the keys with each prefix start. Keys are hashes, so each prefix has only a few.
    Buffer<u32> directory_;
    int shift_ = 63;
};

// A subtraction would leave counts that no set of rows could have.
struct NegativeCount : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// A table never changes, so threads may share it. Arithmetic makes a new table, which shares the old one's
// runs and adds a run of the records that changed.
class CountTable {
  public:
    // Checks every entry, and throws CorruptModel if one is impossible.
    CountTable(SortedRun run, size_t classes);
    // Trusts the run, and takes each class's totals as given.
    CountTable(SortedRun run, std::vector<double> rows, std::vector<double> occurrences);

    size_t features() const { return features_; }
    size_t classes() const { return rows_.size(); }
    // Each class's counts, summed over the features.
    const std::vector<double>& rows() const { return rows_; }
    const std::vector<double>& occurrences() const { return occurrences_; }

    // An unknown key gives an empty record.
    Record find(u64 key) const;
    void find(std::span<const u64> keys, Buffer<Record>& records) const;
    // Returns the lowest keys, up to `most` of them, without merging the runs.
    Buffer<u64> list_first_keys(size_t most) const;

    // Returns this table with `other` added (sign 1) or subtracted (sign -1). On average, the cost depends on
    // the size of `other` and hardly on that of this table. Throws NegativeCount.
    CountTable plus(const CountTable& other, double sign) const;
    // Returns a table of `classes` classes, in which class i has the index `labels[i]`. Classes with the same
    // index are merged, and a class whose index is -1 is dropped.
    CountTable relabel(std::span<const i64> labels, size_t classes) const;
    // Returns all the features as one run.
    std::shared_ptr<const SortedRun> merge_runs() const;

  private:
    // The oldest run is first, and each is under half the size of the one before. A record in a later run
    // replaces one in an earlier run. A record with no entries stands for a feature that has been removed.
    std::vector<std::shared_ptr<const SortedRun>> runs_;
    std::vector<double> rows_, occurrences_;
    size_t features_ = 0;
};

}  // namespace tally
