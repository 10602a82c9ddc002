"""Whether methods differ, how sizes agree, and whether confidence means anything."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import stats

from weritas.arrays import Floats
from weritas.evaluation.results import Evaluation

LARGE_ERROR_FRACTION = 0.1
LEAST_CONFIDENT_FRACTION = 0.2


@dataclass(frozen=True)
class PairedTest:
    """Student's paired t-test, two-sided. `difference` is the second method's mean less the first's."""

    difference: float
    p: float
    patients: int


def paired_test(
    evaluation: Evaluation, first: str, second: str, column: str = "dice", structure: str | None = None
) -> PairedTest | None:
    """On the cases for which both have the metric; None if those are of fewer than two patients.

    Slices and structures of one patient are not independent, so each patient gives one mean difference.
    """
    earlier = {outcome.case.name: outcome for outcome in evaluation.of(first)}
    by_patient = defaultdict(list)
    for outcome in evaluation.of(second):
        for name, scores in outcome.scores.items() if outcome.case.name in earlier else ():
            other = earlier[outcome.case.name].scores.get(name, {})
            if structure in (None, name) and column in scores and column in other:
                by_patient[outcome.case.patient].append(scores[column] - other[column])
    differences = np.array([np.mean(values) for values in by_patient.values()])
    if len(differences) < 2:
        return None
    mean = float(differences.mean())
    if np.ptp(differences) < 1e-12:
        return PairedTest(mean, float(abs(mean) < 1e-12), len(differences))
    return PairedTest(mean, float(stats.ttest_1samp(differences, 0).pvalue), len(differences))


def limits_of_agreement(found: Floats, true: Floats) -> tuple[float, float, float]:
    """Bland and Altman's lower limit, mean difference and upper limit, of two or more pairs."""
    bias, spread = float(np.mean(found - true)), 1.96 * float(np.std(found - true, ddof=1))
    return bias - spread, bias, bias + spread


@dataclass(frozen=True)
class ErrorDetection:
    """How well low confidence finds the large errors, which are the worst tenth.

    Attributes:
        large: the error from which on it is large.
        auc: the chance that a large error has less confidence than a small one. 0.5 is guessing.
        recall: the fraction of large errors that lie in the least confident fifth. 0.2 is guessing.
    """

    large: float
    auc: float
    recall: float


def error_detection(confidence: Floats, errors: Floats) -> ErrorDetection | None:
    """Of `(n,)` values each; None if there are fewer than ten, or all errors are equal."""
    if len(errors) < 1 / LARGE_ERROR_FRACTION:
        return None
    limit = float(np.quantile(errors, 1 - LARGE_ERROR_FRACTION))
    large = errors >= limit
    if large.all():
        return None
    ranks = stats.rankdata(confidence)
    auc = 0.5 + (ranks[~large].mean() - ranks[large].mean()) / len(ranks)
    return ErrorDetection(
        limit, float(auc), float(np.mean(ranks[large] <= LEAST_CONFIDENT_FRACTION * len(ranks)))
    )


def boundary_confidence(evaluation: Evaluation, method: str | None = None) -> tuple[Floats, Floats]:
    """Every fitted point's confidence, and its distance to the true boundary."""
    pairs = np.concatenate([outcome.along_boundary for outcome in evaluation.of(method)])
    return pairs[:, 0], pairs[:, 1]


def case_confidence(evaluation: Evaluation, method: str | None = None) -> tuple[Floats, Floats]:
    """Every outlined case's confidence, and one less its Dice."""
    outlined = [outcome for outcome in evaluation.of(method) if outcome.confidence is not None]
    return np.array([o.confidence for o in outlined]), np.array([1 - o.dice for o in outlined])
