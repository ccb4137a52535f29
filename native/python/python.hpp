// What the bindings share: conversions between Python's arrays and strings and the spans of native code.
//
// Only this folder knows about Python. src/tallybayes/_native.pyi documents the interface that it makes.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <stdexcept>
#include <string_view>
#include <vector>

#include "text/features.hpp"

namespace tally::python {

namespace nb = nanobind;
using namespace nanobind::literals;

// Each of these binds the folder of its name.
void bind_text(nb::module_& m);
void bind_parse(nb::module_& m);
void bind_counts(nb::module_& m);
void bind_scoring(nb::module_& m);
void bind_leave_one_out(nb::module_& m);  // The rest of scoring/.
void bind_fit(nb::module_& m);

// An array argument. nanobind makes a converted copy of one that has another type or is not contiguous.
template <class T>
using InArray = nb::ndarray<const T, nb::c_contig, nb::device::cpu>;
template <class T>
using OutArray = nb::ndarray<nb::numpy, T>;

template <class T>
std::span<const T> view(const InArray<T>& array) {
    return {array.data(), array.size()};
}

inline std::string_view view(const nb::bytes& bytes) {
    return {bytes.c_str(), bytes.size()};
}

inline nb::bytes to_bytes(std::string_view text) {
    return nb::bytes(text.data(), text.size());
}

// Makes a Python object that deletes `value` when it is collected.
template <class T>
nb::capsule make_owner(T* value) {
    return {value, [](void* held) noexcept { delete static_cast<T*>(held); }};
}

// Hands a buffer over to NumPy without copying it. T differs from Stored only to present bytes as bools.
template <class T, class Stored>
OutArray<T> to_array(Buffer<Stored>&& values, std::initializer_list<size_t> shape) {
    auto* held = new Buffer<Stored>(std::move(values));
    held->reserve(1);  // Even an empty array needs an address.
    return OutArray<T>(held->data(), shape, make_owner(held));
}

template <class T>
OutArray<T> to_array(Buffer<T>&& values) {
    return to_array<T, T>(std::move(values), {values.size()});
}

template <class T>
OutArray<T> copy_to_array(std::span<const T> values) {
    Buffer<T> copy;
    copy.append(values.data(), values.size());
    return to_array(std::move(copy));
}

// Runs `work`, which must not touch any Python object, while other Python threads run.
template <class Work>
auto run_without_gil(Work work) {
    nb::gil_scoped_release release;
    return work();
}

// Raises ValueError unless the condition holds.
inline void require(bool condition, const char* message) {
    if (!condition) throw std::invalid_argument(message);
}

constexpr const char* kShapeMismatch = "the shapes do not match";

inline Family to_family(int family) {
    require(family >= 0 && family < kFamilies, "there is no such family");
    return static_cast<Family>(family);
}

// A column of cells, as views of UTF-8 that `owner` keeps alive.
struct StringColumn {
    std::vector<std::string_view> cells;
    nb::object owner;
};

}  // namespace tally::python
