// Python's arrays and strings as the spans that native code takes. Only bindings.cpp includes this.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <stdexcept>
#include <string_view>
#include <vector>

#include "text/unicode.hpp"

namespace tally::python {

namespace nb = nanobind;

template <class T>
using In = nb::ndarray<const T, nb::c_contig, nb::device::cpu>;
template <class T>
using Out = nb::ndarray<nb::numpy, T>;

template <class T>
std::span<const T> view(const In<T>& array) { return {array.data(), array.size()}; }

template <class Value>
nb::capsule owner(Value* value) { return {value, [](void* held) noexcept { delete static_cast<Value*>(held); }}; }

template <class T, class Held>
Out<T> array(Buffer<Held>&& values, std::initializer_list<size_t> shape) {
    auto* held = new Buffer<Held>(std::move(values));
    held->reserve(1);
    return Out<T>(held->data(), shape, owner(held));
}

template <class T>
Out<T> array(Buffer<T>&& values) { return array<T, T>(std::move(values), {values.size()}); }

template <class T>
Out<T> copied(std::span<const T> values) {
    Buffer<T> copy;
    copy.append(values.data(), values.size());
    return array(std::move(copy));
}

template <class Work>
auto released(Work work) {
    nb::gil_scoped_release release;
    return work();
}

inline void require(bool sound, const char* message) {
    if (!sound) throw std::invalid_argument(message);
}

inline nb::bytes as_bytes(std::string_view text) { return nb::bytes(text.data(), text.size()); }

// A column of cells, as UTF-8 that `owner` keeps alive.
struct Column {
    std::vector<std::string_view> cells;
    nb::object owner;

    // Items are of the type `Item` or None.
    template <class Item>
    static Column of(nb::handle sequence) {
        nb::list items = nb::steal<nb::list>(PySequence_List(sequence.ptr()));
        if (!items.is_valid()) throw nb::python_error();
        const auto rows = static_cast<size_t>(PyList_GET_SIZE(items.ptr()));
        Column column{std::vector<std::string_view>(rows), items};
        std::vector<size_t> wide;  // The strings that are not ASCII, and so are not UTF-8 as they stand.
        size_t room = 0;
        for (size_t i = 0; i < rows; ++i) {
            PyObject* item = PyList_GET_ITEM(items.ptr(), i);
            if (item == Py_None) continue;
            if (!nb::isinstance<Item>(item)) throw nb::type_error("a cell is not text");
            if (!PyUnicode_Check(item)) {
                column.cells[i] = {PyBytes_AS_STRING(item), static_cast<size_t>(PyBytes_GET_SIZE(item))};
            } else if (auto length = static_cast<size_t>(PyUnicode_GetLength(item)); PyUnicode_IS_ASCII(item)) {
                column.cells[i] = {static_cast<char*>(PyUnicode_DATA(item)), length};
            } else {
                wide.push_back(i);
                room += length * std::min(PyUnicode_KIND(item) + 1u, 4u);
            }
        }
        if (wide.empty()) return column;
        // Not PyUnicode_AsUTF8, which would leave a copy inside the caller's string, and refuse a lone surrogate.
        auto* block = new Buffer<char>(room);
        column.owner = nb::make_tuple(items, python::owner(block));
        char* out = block->data();
        for (size_t i : wide) {
            PyObject* item = PyList_GET_ITEM(items.ptr(), i);
            auto encode = [&, start = out](const auto* characters) {
                char* end = start;
                for (u32 character : std::span(characters, static_cast<size_t>(PyUnicode_GET_LENGTH(item)))) end = unicode::encode(character, end);
                column.cells[i] = {start, out = end};
            };
            if (PyUnicode_KIND(item) == PyUnicode_1BYTE_KIND) encode(PyUnicode_1BYTE_DATA(item));
            else if (PyUnicode_KIND(item) == PyUnicode_2BYTE_KIND) encode(PyUnicode_2BYTE_DATA(item));
            else encode(PyUnicode_4BYTE_DATA(item));
        }
        return column;
    }

    static Column between(In<i64> starts, In<i64> ends, In<u8> bytes) {
        require(starts.size() == ends.size(), "each cell needs a start and an end");
        Column column{{}, nb::cast(bytes)};
        column.cells.reserve(starts.size());
        for (size_t i = 0; i < starts.size(); ++i) {
            auto start = static_cast<size_t>(starts.data()[i]), end = static_cast<size_t>(ends.data()[i]);
            require(start <= end && end <= bytes.size(), "a cell lies outside its buffer");
            column.cells.emplace_back(reinterpret_cast<const char*>(bytes.data()) + start, end - start);
        }
        return column;
    }

    Column take(In<i64> rows) const {
        Column column{{}, owner};
        column.cells.reserve(rows.size());
        for (i64 row : view(rows)) column.cells.push_back(cells.at(static_cast<size_t>(row)));
        return column;
    }

    template <class T, class Measure>
    Out<T> measured(Measure measure) const {
        Buffer<T> values(cells.size());
        released([&] { return std::ranges::transform(cells, values.data(), measure); });
        return array(std::move(values));
    }
};

}  // namespace tally::python
