"""One interview in the terminal."""

import re
from typing import Any

import numpy as np
import typer

from optant.io.lookup import matches
from optant.questionnaire.columns import MAX_NUMBER, Column
from optant.questionnaire.estimator import Questionnaire
from optant.questionnaire.loss_plan import LossPlan
from optant.questionnaire.plan import KNOWN
from optant.questionnaire.prompts import NUMERAL, hint_of, label_of, options_of


def converse(model: Questionnaire) -> None:
    answers: dict[Any, Any] = {}

    def put(question: int) -> None:
        for position in np.flatnonzero(model.survey_.question_of == question):
            answers[model.columns_[position].name] = _answer_to(model.columns_[position])

    _say("To skip a question, press Enter.")
    put(KNOWN)
    while (name := model.next_question(answers)) is not None:
        put(model.questions_.index(name))
    _say("", *_result(model, answers))


def _answer_to(column: Column) -> Any:
    options = options_of(column)
    _say("", label_of(column.name))
    if hint := hint_of(column):
        _say(f"  {hint}")
    numbered = options is not None and not any(re.fullmatch(NUMERAL, option) for option in options)
    # Numbers beside options that are themselves numbers would be ambiguous.
    shortcuts = {str(place + 1): place for place in range(len(options or []) if numbered else 0)}
    _say(*(f"  {place + 1}. {option}" if numbered else f"  {option}" for place, option in enumerate(options or [])))
    while text := typer.prompt(">", default="", show_default=False, prompt_suffix=" ").strip():
        if options is None:
            if re.fullmatch(NUMERAL, text) and abs(float(text)) <= MAX_NUMBER:
                return float(text)
            _say("Type a number, such as 1200 or 0.5, or press Enter to skip.")
            continue
        places = [shortcuts[text]] if text in shortcuts else [options.index(each) for each in matches(text, options)]
        if len(places) == 1:
            return [*column.levels, None][places[0]]
        _say(f"Type one of the answers above{' or its number' if numbered else ''}, or press Enter to skip.")
    return None


def _result(model: Questionnaire, answers: dict[Any, Any]) -> list[str]:
    prediction = model.predict_one(answers)
    values = prediction.value if isinstance(prediction.value, list) else [prediction.value]
    lines = ["Prediction: " + "; ".join(_amount(each) if isinstance(each, float) else str(each) for each in values)]
    lines += [f"Chance of {label}: {chance:.1%}" for label, chance in (prediction.probabilities or {}).items()]
    if isinstance(model.plan_, LossPlan):
        lines.append(f"Expected loss: {_amount(prediction.expected_error)}")
    elif prediction.probabilities is None:
        lines.append(f"Typical error: {_amount(prediction.expected_error)}")
    return lines


def _amount(value: float) -> str:
    return f"{value:.4g}" if abs(value) < 1000 else f"{value:,.0f}"


def _say(*lines: str) -> None:
    """Control characters in a table's text must not reach the terminal."""
    for line in lines:
        typer.echo(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", line))
