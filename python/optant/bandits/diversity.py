"""Whether the contexts alone explore enough for a greedy policy."""

import numpy as np

from optant.bandits.contextual import Linear
from optant.support.checks import whole_number
from optant.support.types import Floats

MAX_FEATURES = 100

# Counts of numbers in a sample of contexts: the usual one, the largest, and the part that each trial of a search reads.
_USUAL_SAMPLE, _LARGEST_SAMPLE, _SEARCHED = 2**22, 2**26, 2**18
_LEAST_STEPS, _MOST_STEPS = 2000, 400_000
_LEAST_STEPS_PER_FEATURE = 40

_STARTS_OF_A_KIND = 16
_REFINED_STARTS = 3
_MOVES = 60


def context_diversity(problem: Linear, *, seed: int = 0) -> float:
    """λ = the least, over estimates b, of the least eigenvalue of E[x x'], where x is greedy's context under b.

    This is section 12.2.2 of Logé (2021). Whatever greedy believes, a step adds at least λ to X'X in every direction,
    so after t steps a coefficient's standard error is at most about noise_sd / sqrt(λ t). At λ = 0 some belief stops
    it from learning, and regret can grow in proportion to the horizon. All arms are taken to be on offer.

    The mean is over a sample of the contexts, or over the horizon's steps of a table read in order. With several
    features the worst b is found by search, which can miss a narrow trap: the result then errs upwards.
    With a coefficient for each of three or more arms λ is 0: an estimate midway between two others never wins.
    """
    if not isinstance(problem, Linear):
        raise TypeError(f"context_diversity needs a bandits.Linear problem, not {problem!r}")
    seed, arms = whole_number("seed", seed, 0), problem.n_arms or 1
    if problem.per_arm and arms > 2:
        return 0.0
    features = problem.n_features * (arms if problem.per_arm else 1)
    steps = _sample_size(problem, arms, features)
    contexts = problem.sample_contexts(steps, seed=seed)
    if problem.per_arm:
        # The same problem with one long coefficient: each arm's context is 0 outside a stretch of its own.
        contexts = np.asarray(np.kron(np.eye(arms), contexts[:, None, :]), dtype=float)

    # The least of many sample means is too low, so fresh steps measure what the others have found.
    finding, measuring = (contexts, contexts) if problem.in_order else np.array_split(contexts, 2)
    rng = np.random.default_rng(seed)
    searched = max(_SEARCHED // (arms * features), _LEAST_STEPS_PER_FEATURE // 2 * features)
    suspects = _suspects(rng.choice(finding, min(searched, len(finding)), replace=False), rng)
    worst = min(suspects, key=lambda estimate: _least_information(finding, estimate))
    return _information(_picked(measuring, worst), _weakest_direction(_picked(finding, worst)))


def _sample_size(problem: Linear, arms: int, features: int) -> int:
    if features > MAX_FEATURES:
        raise ValueError(f"context_diversity takes at most {MAX_FEATURES} coefficients, not {features:,}")
    usual = min(_USUAL_SAMPLE // (arms * features), _MOST_STEPS)
    steps = problem.horizon if problem.in_order else max(usual, _LEAST_STEPS, _LEAST_STEPS_PER_FEATURE * features)
    if steps * arms * features > _LARGEST_SAMPLE:
        raise ValueError(
            f"context_diversity holds at most {_LARGEST_SAMPLE:,} numbers, "
            f"but here needs {steps:,} steps of {arms:,} arms with {features} features"
        )
    return steps


def _picked(contexts: Floats, estimate: Floats) -> Floats:
    """Greedy's contexts as rows X, weighted so that X'X is E[x x']. Tied arms share a step."""
    steps, arms, features = contexts.shape
    # Unlike a matrix product, einsum gives equal contexts equal scores.
    scores = np.einsum("skf,f->ks", contexts, estimate, order="C")
    best = scores == scores.max(axis=0)
    arm, step = np.nonzero(best)
    rows = contexts.reshape(-1, features).take(step * arms + arm, axis=0)
    return np.asarray(rows / np.sqrt(steps * best.sum(axis=0))[step, None])


def _weakest_direction(picked: Floats) -> Floats:
    return np.linalg.eigh(picked.T @ picked).eigenvectors[:, 0]


def _information(picked: Floats, direction: Floats) -> float:
    """E[(x · direction)²], or 0 if that is only rounding."""
    length = np.linalg.norm(picked @ direction)
    return float(length**2) if length > 1e-12 * np.linalg.norm(picked) else 0.0


def _least_information(contexts: Floats, estimate: Floats) -> float:
    picked = _picked(contexts, estimate)
    return _information(picked, _weakest_direction(picked))


def _suspects(contexts: Floats, rng: np.random.Generator) -> list[Floats]:
    """A few estimates under which greedy learns least. Only an estimate's direction matters, unless it is 0."""
    features = contexts.shape[2]
    if features == 1:
        return list(np.array([[-1.0], [0.0], [1.0]]))
    # The search moves in units in which all features are equally large.
    sizes = np.sqrt(np.mean(contexts**2, axis=(0, 1)))
    sizes[sizes == 0] = 1

    def information(direction: Floats) -> float:
        return _least_information(contexts, direction / sizes)

    def refined(direction: Floats) -> Floats:
        least, stride = information(direction), 0.5
        for move in rng.standard_normal((_MOVES, features)) / np.sqrt(features):
            trial = direction / np.linalg.norm(direction) + stride * move
            if (found := information(trial)) < least:
                direction, least, stride = trial, found, min(stride * 1.5, 1)
            else:
                stride *= 0.92
        return direction

    # Traps tend to lie along one feature, or towards an arm whose context varies little.
    centres = contexts.mean(axis=0) / sizes
    steadiest = np.argsort((contexts.var(axis=0) / sizes**2).sum(axis=1))[:_STARTS_OF_A_KIND]
    random = rng.standard_normal((_STARTS_OF_A_KIND, features))
    starts = np.vstack([np.eye(features), centres.mean(axis=0), centres[steadiest] - centres.mean(axis=0), random])
    starts = starts[np.linalg.norm(starts, axis=1) > 0]
    promising = sorted([*starts, *-starts], key=information)[:_REFINED_STARTS]
    return [np.zeros(features), *(refined(start) / sizes for start in promising)]
