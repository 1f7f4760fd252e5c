"""Models, and users' own functions, as masked conditionals."""

import sys
import warnings
from contextlib import nullcontext
from typing import Any

import numpy as np

from ..domains import Labels, as_sites
from ..inference import marginals
from ..model import Model
from ..runtime.checks import brief
from ..runtime.seeds import generator
from ..sampling import ConvergenceWarning
from .conditionals import Conditional


def conditional(source: Any, domain: Any = None, labels: Any = None, **options: Any) -> Conditional:
    """Adapt a `Model`, or a function or PyTorch module of your own.

    A model's conditional is `marginals(model.condition(x, observed), **options)`: the truth, wherever
    inference is exact. Otherwise it warns, unless you chose the `method`.

    Yours needs `domain` and `labels`. It gets `x` and `observed` of shape (example, *shape), with the first
    label at every hidden site, and returns logits of shape (example, *shape, label).

    >>> import loglinear as ll
    >>> truth = conditional(ll.from_factors({("a", "b"): [[3, 1], [1, 5]]}))
    >>> np.exp(truth.log_probs([0, 0], [False, True]))
    array([[0.75, 0.25],
           [1.  , 0.  ]])
    """
    if options and not isinstance(source, Model):
        raise TypeError(f"{min(options)}= is for the conditional of a Model")
    if isinstance(source, Model | Conditional):
        if domain is not None or labels is not None:
            raise TypeError(f"a {type(source).__name__} has its own domain and labels")
        return _OfModel(source, options) if isinstance(source, Model) else source
    if domain is None or labels is None:
        raise TypeError("a conditional of your own needs its domain and labels")
    return _OfFunction(source, Labels(as_sites(domain), labels))


def call(source: Any, x: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """A user's own conditional, on arrays."""
    function = getattr(source, "log_probs", source)
    if not callable(function):
        raise TypeError(
            f"a conditional is a function of (x, observed), or has log_probs; got {brief(source)}"
        )
    torch, arguments = sys.modules.get("torch"), [x, observed.copy()]
    with torch.no_grad() if torch else nullcontext():
        if torch and isinstance(source, torch.nn.Module):
            device = next(source.parameters(), torch.empty(0)).device
            whole = x.astype(np.int64) if x.dtype.kind in "iu" else x
            arguments = [torch.tensor(each, device=device) for each in (whole, observed)]
        logits = function(*arguments)
    return np.asarray(logits.cpu().double() if torch and torch.is_tensor(logits) else logits, np.float64)


class _OfModel(Conditional):
    def __init__(self, model: Model, options: dict[str, Any]) -> None:
        self.known, self._model, self._may_warn = model.lowered.labels, model, "method" not in options
        self._options: dict[str, Any] = {"progress": False, **options, "seed": generator(options.get("seed"))}

    def logits(self, states: np.ndarray, observed: np.ndarray) -> np.ndarray:
        questions, which = np.unique(np.where(observed, states, np.int32(-1)), axis=0, return_inverse=True)
        shape, answers = self.domain.shape, []
        for question in questions:
            evidence = self.known.decode(question.clip(0)).reshape(shape), (question >= 0).reshape(shape)
            result = marginals(self._model.condition(*evidence), **self._options)
            if not result.exact and self._may_warn:
                self._may_warn = False
                message = f"this model is too wide for exact conditionals, so they are by {result.method!r}"
                warnings.warn(message, ConvergenceWarning, stacklevel=2)
            answers.append(result.probabilities.reshape(self.domain.size, -1))
        with np.errstate(divide="ignore"):
            return np.log(answers)[which.ravel()]


class _OfFunction(Conditional):
    def __init__(self, source: Any, known: Labels) -> None:
        self.known, self._source = known, source

    def logits(self, states: np.ndarray, observed: np.ndarray) -> np.ndarray:
        shape, most = (len(states), *self.domain.shape), self.known.most
        logits = call(
            self._source, self.known.decode(states * observed).reshape(shape), observed.reshape(shape)
        )
        if logits.shape != (*shape, most):
            raise ValueError(
                f"expected the conditional to give shape {(*shape, most)}, labels last; got {logits.shape}"
            )
        logits = np.where(
            np.arange(most) < self.known.counts[:, None], logits.reshape(*states.shape, most), -np.inf
        )
        if (faults := np.argwhere(~np.isfinite(logits.max(axis=2)) & ~observed)).size:
            variable = self.domain.variable(int(faults[0, 1]))
            raise ValueError(f"the conditional gave NaN, +inf or no possible label at {variable!r}")
        return logits
