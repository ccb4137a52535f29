// Finds the passages of a left-out text that a few other rows of its class have too, as a reply that quotes
// it would. Those rows would give the text's label away, so they must leave the counts with it.
//
// The rows themselves are not at hand, but they show in the counts. Many pairs of words in a text are rare.
// Once the text has left, those have a count of 0, unless k other rows quote them, and then they have k.
#pragma once

#include <vector>

#include "counts/table.hpp"
#include "text/features.hpp"

namespace tally {

struct QuoteSummary {
    double evidence =
        0;              // The log-likelihood ratio of the likeliest passage, whether or not it was accepted.
    double rare = 0;    // How many of the text's pairs bore on that passage, for or against.
    double share = 0;   // The share of the text's pairs that are in accepted passages.
    double weight = 0;  // The mean weight of the other rows that hold those pairs.
};

class QuoteFinder {
  public:
    // A passage is accepted if its log-likelihood ratio is above `min_evidence`.
    QuoteFinder(const CountTable& pairs, bool multilabel, double min_evidence)
        : pairs_(pairs), multilabel_(multilabel), min_evidence_(min_evidence) {}

    // `removed` is the weight that the text has in each of the table's classes.
    QuoteSummary find(TextFeatures& text, std::span<const double> removed);

    // After `find`, works out `extra` for the same text.
    void share_among_features(TextFeatures& text);

    // What the quoting rows add to each feature's count of rows, as a multiple of the weight that leaves with
    // the text. It is empty if there are no such rows.
    std::span<const double> extra(int family) const { return extra_[family]; }

  private:
    struct Passage {
        double evidence, count;  // `count` is the weight of the other rows that hold it.
        size_t start, end;       // In pairs.
    };

    Passage find_likeliest_passage(double most_weight);
    Passage find_passage(const Double4& counts, size_t tried) const;

    const CountTable& pairs_;
    bool multilabel_;
    double min_evidence_;
    double own_weight_ = 0;  // The last text's, or 0 if it had no quoted passage.
    Buffer<Record> records_;
    // For each pair in the order of the text: the weight of the other rows of the class that hold it, the
    // part of that which has been put down to quoting, and whether the text has had the pair already.
    std::vector<double> others_, quoted_;
    std::vector<u8> repeats_;
    // Those of `others_` that a passage could have, and the frequency of each distinct one.
    std::vector<double> possible_;
    std::vector<std::pair<i64, double>> frequencies_;
    std::array<std::vector<double>, kFamilies> extra_;
};

}  // namespace tally
