"""A machine's power, learnt from its performance counters. It needs scikit-learn.

An error is the mean of |predicted / measured - 1| over the rows. Samples of one workload resemble
each other, so an honest error comes from a fit that has seen none of them.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

    Counters: TypeAlias = Mapping[str, ArrayLike]
    Floats: TypeAlias = NDArray[np.float64]

MODELS = {
    "ridge": "Ridge regression, with a penalty of 1.",
    "network": "A network of 16 tanh units.",
    "mean": "The mean power, whatever the counters: the baseline.",
}
VOLTS = "volts"
"""Dynamic power grows as the square of this counter, so the others are multiplied by that."""
FOLDS = 10


class PowerModel:
    """Fitted to `counters`, a column for each name, and to the `watts` of the same rows."""

    def __init__(
        self, counters: Counters, watts: ArrayLike, model: str = "ridge", seed: int = 0
    ) -> None:
        from sklearn.exceptions import ConvergenceWarning

        self.names, self.model = list(counters), model
        self._estimator = _estimator(model, seed)
        with warnings.catch_warnings():  # the network stops after a fixed number of iterations
            warnings.simplefilter("ignore", ConvergenceWarning)
            self._estimator.fit(self._inputs(counters), watts)

    def predict(self, counters: Counters) -> Floats:
        watts: Floats = self._estimator.predict(self._inputs(counters))
        return watts

    @property
    def formula(self) -> tuple[float, dict[str, float]] | None:
        """For ridge: the watts at zero, and those that one unit of each term adds."""
        if self.model != "ridge":
            return None
        scaler, ridge = self._estimator
        weights = ridge.coef_ / scaler.scale_
        terms = (f"{name} * volts^2" if self._scaled(name) else name for name in self.names)
        constant = float(ridge.intercept_ - weights @ scaler.mean_)
        return constant, dict(zip(terms, weights.tolist(), strict=True))

    def _scaled(self, name: str) -> bool:
        return name != VOLTS and VOLTS in self.names

    def _inputs(self, counters: Counters) -> Floats:
        import numpy as np

        inputs = np.column_stack([np.asarray(counters[name], dtype=float) for name in self.names])
        if VOLTS in self.names:
            squares = inputs[:, [self.names.index(VOLTS)]] ** 2
            inputs[:, list(map(self._scaled, self.names))] *= squares
        return inputs


def power_errors(
    counters: Counters,
    watts: ArrayLike,
    workloads: Sequence[Any],
    model: str = "ridge",
    seed: int = 0,
) -> Floats:
    """Each row's error, under a model that was fitted without any row of its workload.

    The workloads are sorted, and dealt in turn to ten folds.
    """
    import numpy as np

    names, ranks = np.unique(np.asarray(workloads), return_inverse=True)
    if len(names) < 3:
        raise ValueError(
            f"an error on unseen workloads needs three workloads at least, not {len(names)}"
        )
    columns = {name: np.asarray(counters[name], dtype=float) for name in counters}
    measured = np.asarray(watts, dtype=float)
    errors = np.empty(len(measured))
    for fold in range(min(FOLDS, len(names))):
        out = ranks % FOLDS == fold
        seen, unseen = ({n: own[rows] for n, own in columns.items()} for rows in (~out, out))
        predicted = PowerModel(seen, measured[~out], model, seed).predict(unseen)
        errors[out] = np.abs(predicted / measured[out] - 1)
    return errors


def _estimator(model: str, seed: int) -> Any:
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.dummy import DummyRegressor
    from sklearn.linear_model import Ridge
    from sklearn.neural_network import MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    if model not in MODELS:
        raise ValueError(f"there is no model {model!r}; choose one of {', '.join(MODELS)}")
    if model != "network":
        return make_pipeline(StandardScaler(), Ridge(1.0) if model == "ridge" else DummyRegressor())
    network = MLPRegressor(
        hidden_layer_sizes=(16,),
        activation="tanh",
        solver="lbfgs",
        alpha=0.1,
        max_iter=500,
        random_state=seed,
    )
    scaled = TransformedTargetRegressor(network, transformer=StandardScaler())
    return make_pipeline(StandardScaler(), scaled)
