"""The decision at a point."""

from collections.abc import Iterator, Mapping
from typing import Any

from symrec.decision.problem import Name
from symrec.homework.answer_types.base import AnswerLine, AnswerType, Interpretation
from symrec.homework.answer_types.scope import SymbolScope
from symrec.homework.context import ComparisonContext
from symrec.homework.equivalence.decisions import compare_decisions, parse_decision
from symrec.homework.reference import Reference
from symrec.homework.traits import AnswerTraits
from symrec.homework.verdict import Verdict


class DecisionType(AnswerType[Name]):
    """The name of a decision. The reference is a pair of the optimal decisions (several in a tie) and all decisions."""

    kind = "decision"
    traits = AnswerTraits(is_verbatim=True)

    def convert_reference(self, source: Any, context: ComparisonContext) -> Reference:
        return Reference(self.kind, source, context)

    def generate_interpretations(self, text: str, scope: SymbolScope) -> Iterator[Interpretation]:
        name = parse_decision(text, scope.reference.value[1])
        yield Interpretation((name,), str(name))

    def compare_value(self, value: Name, reference: Reference) -> Verdict:
        return compare_decisions(value, reference.value, reference.context)

    def format_reference(self, reference: Reference, derived_value: Any = None) -> list[AnswerLine]:
        return [" or ".join(map(str, reference.value[0]))]

    def get_choices(self, reference: Reference) -> Mapping[Name, bool]:
        optimal_decisions, decisions = reference.value
        return {name: name in optimal_decisions for name in decisions}


DECISION = DecisionType()
