"""Ready-made problems, with known answers to measure a method against."""

from typing import TYPE_CHECKING

from optant.support.lazy import lazy_names

if TYPE_CHECKING:
    from optant.problems.ad_click.bidders import ResponseBidder as ResponseBidder
    from optant.problems.ad_click.bidders import ValueBidder as ValueBidder
    from optant.problems.ad_click.game import AdClick as AdClick
    from optant.problems.cliff import Cliff as Cliff
    from optant.problems.clinical_trial import ClinicalTrial as ClinicalTrial
    from optant.problems.curve import NoisyCurve as NoisyCurve
    from optant.problems.diabetes import Diabetes as Diabetes
    from optant.problems.discs import TwoDiscs as TwoDiscs
    from optant.problems.energy_storage import EnergyStorage as EnergyStorage
    from optant.problems.hotel import Hotel as Hotel
    from optant.problems.insulin.devices import Pump as Pump
    from optant.problems.insulin.devices import Sensor as Sensor
    from optant.problems.insulin.dose_rule import DoseRule as DoseRule
    from optant.problems.insulin.indicators import glucose_indicators as glucose_indicators
    from optant.problems.insulin.learning import LearnedDoses as LearnedDoses
    from optant.problems.insulin.learning import learn_doses as learn_doses
    from optant.problems.insulin.meal_search import MealSearch as MealSearch
    from optant.problems.insulin.meal_search import search_meals as search_meals
    from optant.problems.insulin.meals import MealPlan as MealPlan
    from optant.problems.insulin.patients import Patient as Patient
    from optant.problems.insulin.plots import plot_doses as plot_doses
    from optant.problems.insulin.plots import plot_glucose as plot_glucose
    from optant.problems.insulin.problem import Insulin as Insulin
    from optant.problems.insulin.rules import BolusRule as BolusRule
    from optant.problems.insulin.rules import FixedDoses as FixedDoses
    from optant.problems.insulin.search import DoseSearch as DoseSearch
    from optant.problems.insulin.search import search_doses as search_doses
    from optant.problems.inventory import Inventory as Inventory
    from optant.problems.learning import LearningProblem as LearningProblem
    from optant.problems.learning import Sample as Sample
    from optant.problems.molecule import Molecule as Molecule
    from optant.problems.navigation import Navigation as Navigation
    from optant.problems.nomination import Nomination as Nomination
    from optant.problems.object_on_rule import ObjectOnRule as ObjectOnRule
    from optant.problems.pathways import Pathways as Pathways
    from optant.problems.pricing import Pricing as Pricing
    from optant.problems.production import Production as Production
    from optant.problems.question_toy import QuestionToy as QuestionToy
    from optant.problems.referral import Referral as Referral
    from optant.problems.run_in import RunIn as RunIn
    from optant.problems.shortest_path import ShortestPath as ShortestPath
    from optant.problems.storage import Storage as Storage
    from optant.problems.storage_benchmark import StorageBenchmark as StorageBenchmark
    from optant.problems.truckload import Truckload as Truckload

_MODULES = {
    "AdClick": "ad_click.game",
    "BolusRule": "insulin.rules",
    "Cliff": "cliff",
    "ClinicalTrial": "clinical_trial",
    "Diabetes": "diabetes",
    "DoseRule": "insulin.dose_rule",
    "DoseSearch": "insulin.search",
    "EnergyStorage": "energy_storage",
    "FixedDoses": "insulin.rules",
    "Hotel": "hotel",
    "Insulin": "insulin.problem",
    "Inventory": "inventory",
    "LearnedDoses": "insulin.learning",
    "LearningProblem": "learning",
    "MealPlan": "insulin.meals",
    "MealSearch": "insulin.meal_search",
    "Molecule": "molecule",
    "Navigation": "navigation",
    "NoisyCurve": "curve",
    "Nomination": "nomination",
    "ObjectOnRule": "object_on_rule",
    "Pathways": "pathways",
    "Patient": "insulin.patients",
    "Pricing": "pricing",
    "Production": "production",
    "Pump": "insulin.devices",
    "QuestionToy": "question_toy",
    "Referral": "referral",
    "ResponseBidder": "ad_click.bidders",
    "RunIn": "run_in",
    "Sample": "learning",
    "Sensor": "insulin.devices",
    "ShortestPath": "shortest_path",
    "Storage": "storage",
    "StorageBenchmark": "storage_benchmark",
    "Truckload": "truckload",
    "TwoDiscs": "discs",
    "ValueBidder": "ad_click.bidders",
    "glucose_indicators": "insulin.indicators",
    "learn_doses": "insulin.learning",
    "plot_doses": "insulin.plots",
    "plot_glucose": "insulin.plots",
    "search_doses": "insulin.search",
    "search_meals": "insulin.meal_search",
}
__all__ = list(_MODULES)
__getattr__, __dir__ = lazy_names(__name__, _MODULES)
