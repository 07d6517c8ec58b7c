from sklearn.utils.estimator_checks import parametrize_with_checks

from optant.supervised import Pinball, TaskForest, TaskTree

SMALL = {"n_estimators": 3, "min_samples_leaf": 2}


def cannot_apply(estimator):
    if isinstance(estimator, TaskTree):
        return {}
    return {"check_sample_weight_equivalence_on_dense_data": "trees and folds draw whole rows, not their repeats"}


@parametrize_with_checks(
    [
        TaskTree(Pinball(0.5), min_samples_leaf=2),
        TaskForest(Pinball(0.5), **SMALL),
        TaskForest(Pinball(0.5), pilot="auto", honest=True, average="decisions", **SMALL),
    ],
    expected_failed_checks=cannot_apply,
)
def test_scikit_learns_conventions(estimator, check):
    check(estimator)
