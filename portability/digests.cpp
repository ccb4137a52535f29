// Prints digests of what the native code makes of some generated texts. They must be the same on every
// system, or a model that was trained on one would be wrong on another. It fails if the tokeniser's SIMD path
// and its portable path disagree.
#include <cstdio>
#include <numeric>
#include <random>
#include <string>

#include "counts/counter.hpp"
#include "counts/sums.hpp"
#include "fit/svm.hpp"
#include "parse/values.hpp"
#include "text/unicode.hpp"
#include "util/byte_vectors.hpp"

using namespace tally;

namespace {

constexpr FeatureConfig kConfig{.pairs = true, .subwords = true};
constexpr size_t kTexts = 20000, kClasses = 7, kStride = 8;

class Digest {
  public:
    explicit Digest(const char* name) : name_(name) {}
    ~Digest() { std::printf("%-9s%016llx\n", name_, static_cast<unsigned long long>(value_)); }

    template <class T>
    void add(std::span<T> values) {
        value_ = pair_key(value_, hash({reinterpret_cast<const char*>(values.data()), values.size_bytes()}));
    }

  private:
    const char* name_;
    u64 value_ = 0;
};

// The texts are of every length up to a few blocks, and range from all ASCII to mostly other characters and
// stray bytes. The standard fixes the output of this generator, though not that of its distributions.
std::vector<std::string> make_texts(std::mt19937& random) {
    constexpr std::string_view kCommon = "aaeeinstAZz09_    .,";
    std::vector<std::string> texts(kTexts);
    for (size_t row = 0; row < kTexts; ++row) {
        std::string& text = texts[row];
        while (text.size() < row % 300) {
            const bool is_ascii = random() % 64 >= row % 8 * (row % 8);
            const size_t kind = random() % 4;
            const auto number = static_cast<u32>(random());
            char bytes[4];
            if (is_ascii) {
                text += kind ? kCommon[number % kCommon.size()] : static_cast<char>(number % 128);
            } else if (kind) {
                text.append(bytes, unicode::encode(number % (kind == 1 ? 0x20000 : 0x600), bytes));
            } else {
                text += static_cast<char>(number);
            }
        }
    }
    return texts;
}

bool digest_keys(StringSpan texts) {
    Digest digest("keys");
    TokenList simd, portable;
    for (std::string_view text : texts) {
        simd.split(text, true);
        portable.split(text, false);
        if (!std::ranges::equal(simd.keys(), portable.keys())) return false;
        digest.add(simd.keys());
    }
    return true;
}

void digest_numbers(std::mt19937& random) {
    constexpr std::string_view kCharacters = "01234567890123456789.,e-\xe9";
    Digest digest("numbers");
    for (size_t row = 0; row < kTexts; ++row) {
        std::string cell;
        while (cell.size() < row % 25) cell += kCharacters[random() % kCharacters.size()];
        const auto [value, notation] = parse_number(cell);
        const double parsed[] = {std::isnan(value) ? 0 : value, static_cast<double>(notation)};
        digest.add(std::span(parsed, 2));
    }
}

// Returns each family's keys.
std::array<std::vector<u64>, kFamilies> digest_counts(StringSpan texts) {
    std::vector<i64> rows(kTexts), labels;
    std::iota(rows.begin(), rows.end(), 0);
    std::vector<double> weights;
    for (size_t row = 0; row < kTexts; ++row) {
        labels.push_back(static_cast<i64>(row % kClasses));
        weights.push_back(row % 5 ? 1 : 0.375);
    }
    std::vector<CountTable> tables = count(texts, {rows, labels, weights, kClasses}, kConfig);
    tables.push_back(count_subwords(tables[Words]));
    Digest digest("counts");
    std::array<std::vector<u64>, kFamilies> keys;
    for (int family : {Words, Pairs, Subwords}) {
        const auto run = tables[family].merge_runs();
        digest.add(run->keys());
        digest.add(run->bytes());
        keys[family].assign(run->keys().begin(), run->keys().end());
    }
    return keys;
}

// Each step of the SVM feeds the next, so its weights show any difference in how floats are rounded.
void digest_weights(StringSpan texts, const std::array<std::vector<u64>, kFamilies>& keys) {
    SvmSolver solver(kClasses, 0.3f);
    const std::vector<float> factors(keys[Words].size() + keys[Pairs].size(), 0.7f);
    solver.add_column(kConfig, {keys[Words], keys[Pairs], {}}, factors, {});
    Buffer<bool> truth(kTexts * kClasses);
    for (size_t i = 0; i < truth.size(); ++i) truth[i] = i / kClasses % kClasses == i % kClasses;
    EncodedRows encoded = solver.encode({&texts, 1}, truth.data(), std::vector<double>(kTexts, 3));
    std::vector<i64> starts(kTexts);
    std::exclusive_scan(encoded.sizes.begin(), encoded.sizes.end(), starts.begin(), i64{0});
    std::vector<float> weights(solver.features() * kStride);
    solver.train(encoded.records, starts, {0, kStride, weights.data()}, true, nullptr, {});
    Digest("weights").add(std::span(weights));
}

}  // namespace

int main() {
    if (!has_byte_vectors()) {
        std::fputs("this processor cannot run the SIMD path\n", stderr);
        return 1;
    }
    std::mt19937 random;
    const std::vector<std::string> strings = make_texts(random);
    const std::vector<std::string_view> texts(strings.begin(), strings.end());
    if (!digest_keys(texts)) {
        std::fputs("the SIMD path and the portable path give different keys\n", stderr);
        return 1;
    }
    digest_numbers(random);
    digest_weights(texts, digest_counts(texts));
}
