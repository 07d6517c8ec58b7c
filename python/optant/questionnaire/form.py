"""A tree questionnaire as one HTML page that needs no server."""

import os
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
from sklearn.utils.validation import check_is_fitted

from optant.io.atomic import replacing
from optant.questionnaire.columns import MAX_NUMBER
from optant.questionnaire.loss_plan import LossPlan
from optant.questionnaire.prompts import NUMERAL, hint_of, label_of, options_of
from optant.questionnaire.tree_plan import TreePlan

if TYPE_CHECKING:
    from optant.questionnaire.estimator import Questionnaire


def export_form(model: "Questionnaire", path: str | os.PathLike[str], title: str = "Questionnaire") -> None:
    """Write a page that asks the model's questions, one at a time, and shows its prediction.

    The page holds the whole tree, loads nothing and sends nothing. A model whose plan is no tree is refused.
    """
    check_is_fitted(model)
    templates = jinja2.Environment(loader=jinja2.PackageLoader("optant.questionnaire"), autoescape=True)
    page = templates.get_template("form.html").render(title=title, model=_page_data(model))
    with replacing(path) as file:
        file.write(page.encode())


def _page_data(model: "Questionnaire") -> dict[str, Any]:
    plan = model.plan_
    tree = plan.tree if isinstance(plan, LossPlan) else plan
    if not isinstance(tree, TreePlan):
        raise ValueError("only a tree can become a form, and this plan is none: fit with planner='rollout'")
    classes = getattr(model, "classes_", None)
    outcome: dict[str, Any] = {"kind": "mean" if classes is None else "chances"}
    if isinstance(plan, LossPlan):
        outcome = {name: _listed(getattr(plan, name)) for name in ("kind", "costs", "floor", "low", "high", "gaps")}
        outcome["decisions"] = list(map(str, plan.decisions))
    fields = [
        {
            "column": position,
            "question": question,
            "label": label_of(column.name),
            "hint": hint_of(column),
            "options": options_of(column),
            "levels": len(column.levels),
        }
        for position, (column, question) in enumerate(
            zip(model.columns_, model.survey_.question_of.tolist(), strict=True)
        )
    ]
    return {
        "tree": {name: _listed(part) for name, part in tree.saved_state().items()},
        "outcome": outcome,
        "classes": None if classes is None else list(map(str, classes)),
        "fields": fields,
        "good_enough": None if model.good_enough is None else float(model.good_enough),
        "numeral": NUMERAL,
        "largest": MAX_NUMBER,
    }


def _listed(value: Any) -> Any:
    return np.asarray(value).tolist()
