// Buffer, the growable array that the hot loops use, and short names for the integer types.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>
#include <span>
#include <utility>

#ifdef __linux__
#include <sys/mman.h>
#endif
#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace tally {

using u8 = std::uint8_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i64 = std::int64_t;
using std::size_t;

// glibc keeps freed blocks of many megabytes for reuse, but a table that keeps growing never fits in the
// blocks that it has left behind. This gives them back to the operating system.
inline void return_freed_memory() {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

// std::vector zeroes new elements and copies all of them when it grows, which costs as much as some of the
// loops that fill it. A Buffer leaves new elements unset and grows with realloc, so T must be a plain value.
template <class T>
class Buffer {
  public:
    Buffer() = default;
    explicit Buffer(size_t size) { resize(size); }
    Buffer(Buffer&& other) noexcept { *this = std::move(other); }
    Buffer& operator=(Buffer&& other) noexcept {
        std::swap(data_, other.data_);
        std::swap(size_, other.size_);
        std::swap(capacity_, other.capacity_);
        return *this;
    }
    ~Buffer() { std::free(data_); }

    T* data() const { return data_; }
    T* begin() const { return data_; }
    T* end() const { return data_ + size_; }
    size_t size() const { return size_; }
    T& operator[](size_t i) const { return data_[i]; }

    void clear() { size_ = 0; }
    void reserve(size_t capacity) {
        if (capacity > capacity_ || !data_) [[unlikely]] {
            grow(std::max({capacity, 2 * capacity_, size_t{16}}));
        }
    }
    void resize(size_t size) {
        reserve(size);
        size_ = size;
    }
    // Resizes the buffer, and sets every element to zero.
    void zero(size_t size) {
        resize(size);
        std::memset(static_cast<void*>(data_), 0, size * sizeof(T));
    }
    // Adds `count` unset elements, and returns the first of them.
    T* extend(size_t count) {
        resize(size_ + count);
        return end() - count;
    }
    void push(const T& value) { *extend(1) = value; }
    void append(const T* values, size_t count) { std::copy_n(values, count, extend(count)); }

  private:
    [[gnu::noinline]] void grow(size_t capacity) {
        size_t bytes = capacity * sizeof(T);
        void* grown = std::realloc(static_cast<void*>(data_), bytes);
        if (!grown) throw std::bad_alloc();
        data_ = static_cast<T*>(grown);
        capacity_ = capacity;
#ifdef MADV_HUGEPAGE
        // Without huge pages, page faults and TLB misses cost a large hash table as much as its own work.
        if (bytes >= (size_t{4} << 20)) {
            auto start = reinterpret_cast<std::uintptr_t>(grown);
            const size_t into_page = start % 4096;
            madvise(reinterpret_cast<void*>(start - into_page), bytes + into_page, MADV_HUGEPAGE);
        }
#endif
    }

    T* data_ = nullptr;
    size_t size_ = 0, capacity_ = 0;
};

}  // namespace tally
