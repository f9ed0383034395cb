"""Rough sets: indiscernibility, approximations, reducts and decision rules of categorical tables."""

lazy from symrec.rough.analysis import Analysis, analyse
lazy from symrec.rough.approximations import Approximation, approximate, dependency, indiscernibility, positive_region
lazy from symrec.rough.decision_rules import IfThen, rules
lazy from symrec.rough.decision_table import DecisionTable
lazy from symrec.rough.discernibility_matrix import Discernibility, discernibility
lazy from symrec.rough.discretisation import Discretisation, discretise
lazy from symrec.rough.greedy import core, greedy_reduct
lazy from symrec.rough.reduct_search import reducts

__all__ = [
    "Analysis",
    "Approximation",
    "DecisionTable",
    "Discernibility",
    "Discretisation",
    "IfThen",
    "analyse",
    "approximate",
    "core",
    "dependency",
    "discernibility",
    "discretise",
    "greedy_reduct",
    "indiscernibility",
    "positive_region",
    "reducts",
    "rules",
]
