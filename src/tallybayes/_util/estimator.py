"""What scikit-learn asks of a classifier, without importing scikit-learn until it asks."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Self

from tallybayes.errors import TallyError

_SHARED_BY_CLONES = ("cluster", "like")  # A connection cannot be copied, and a model must stay trained.


class EstimatorConventions(ABC):
    """Tags, cloning and metadata routing."""

    _weight_requests: Mapping[str, bool | str | None] = MappingProxyType({})
    """For `fit` and `score`, whether a meta-estimator should pass them `sample_weight`."""

    @abstractmethod
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments by name."""

    def set_fit_request(self, *, sample_weight: bool | str | None) -> Self:
        """Under scikit-learn's metadata routing, say whether `fit` takes the weights, or under what name."""
        return self._request_weights("fit", sample_weight)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say the same as `set_fit_request`, for `score`."""
        return self._request_weights("score", sample_weight)

    def get_metadata_routing(self) -> Any:
        """Return scikit-learn's `MetadataRequest` for this classifier."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "score"):
            alias = self._weight_requests.get(method)
            getattr(request, method).add_request(param="sample_weight", alias=alias)
        return request

    def __sklearn_clone__(self) -> Self:
        params = self.get_params().items()
        clone = type(self)(
            **{name: value if name in _SHARED_BY_CLONES else copy.deepcopy(value) for name, value in params}
        )
        if self._weight_requests:
            clone._weight_requests = dict(self._weight_requests)
        return clone

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        inputs = InputTags(one_d_array=True, string=True, dict=True, categorical=True, allow_nan=True)
        return Tags(
            "classifier", TargetTags(required=True), classifier_tags=ClassifierTags(), input_tags=inputs
        )

    def _request_weights(self, method: str, alias: object) -> Self:
        if not (
            alias is None or isinstance(alias, bool) or (isinstance(alias, str) and alias.isidentifier())
        ):
            raise TallyError(f"a request for sample_weight is True, False, None or a name, not {alias!r}")
        self._weight_requests = {**self._weight_requests, method: alias}
        return self
