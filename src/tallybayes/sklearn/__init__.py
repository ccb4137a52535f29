"""The rules as scikit-learn estimators, for dense or sparse matrices of numbers.

Every estimator keeps sums for each class, adds to them in `partial_fit`, and turns them into a `LinearModel`
with the formulas of `rules`. The arguments are scikit-learn's:

alpha
    What is added to every count: a number above 0, or one for each feature.
force_alpha
    If false, an `alpha` below 1e-10 is raised to that, with a warning.
fit_prior
    Whether the prior is each class's share of the rows, or uniform.
class_prior, priors
    A prior to use instead, in the order of `classes_`.
"""

from tallybayes.errors import TallyError, import_extra

try:
    import_extra("sklearn", "sklearn")
except TallyError as error:
    raise ImportError(str(error), name="sklearn") from error

from tallybayes.sklearn.discrete import BernoulliNB, ComplementNB, MultinomialNB, OneVsAllNB
from tallybayes.sklearn.gaussian import GaussianNB

__all__ = ["BernoulliNB", "ComplementNB", "GaussianNB", "MultinomialNB", "OneVsAllNB"]

for _name in __all__:  # A pickle names the module, so it must be the public one.
    globals()[_name].__module__ = __name__
