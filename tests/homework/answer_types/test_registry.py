from typing import get_args

from symrec.homework.answer_types.registry import ANSWER_TYPES, AnswerKind, list_answer_kinds
from symrec.homework.questions.question_types import QUESTION_TYPES, QuestionName


def test_each_answer_type_is_registered_under_its_kind():
    assert [answer_type.kind for answer_type in ANSWER_TYPES.values()] == list(ANSWER_TYPES)


def test_literal_types_list_the_built_in_names():
    # The example in the docs registers a further kind.
    assert list(get_args(AnswerKind.__value__)) == [kind for kind in list_answer_kinds() if kind != "ranking"]
    assert list(get_args(QuestionName.__value__)) == list(QUESTION_TYPES)
