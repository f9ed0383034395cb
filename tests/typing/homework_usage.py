import numpy as np

import symrec as sr
from symrec.homework import MISTAKES, Exercise, Tolerance, Variant, grade, load_assignment, moodle_xml, question_sheet

problem = sr.Problem(["Normal(0, 1)", "Normal(2, 1)"])
verdict = sr.check("18.7 %", sr.bayes_error(problem), kind="number", significant=2)
print(verdict.status, verdict.read_as.upper(), verdict.evidence and verdict.evidence.at, MISTAKES["wrong-side"])
print(sr.check(["2x < 5", "x < 2.5"], "x < 5/2"), sr.check(0.5, 0.5), sr.check("I", np.eye(2)), sr.check("1", {1}))
print(sr.check("0.881", problem, "posterior", of="H2", at=2), sr.check("{1}, {2}", sr.cluster.k_means([[0], [1]], 2)))

exercise = Exercise(problem, "neyman-pearson", level=0.05)
print(exercise.check("1.64", "boundary", tolerance=Tolerance(relative=0.01)), exercise.rule.boundaries)
answers = {"boundary": "x = 1.5", "error": "0.188"}
print(exercise.check_all(answers)["error"].follows_through)
print(Exercise.from_samples([0, 2, 4, 6], ["a", "a", "b", "b"], covariance="pooled", priors=[0.25, 0.75]))

assignment = load_assignment("homework.toml")
variant = Variant(assignment, "Ada")
print(variant.check({"1a": "1.5"})["1a"].feedback, sr.render(question_sheet(variant)), assignment.parts[0].marks)
print(moodle_xml(assignment, range(1, 21)), grade(assignment, "answers.csv", "marks", format="html").to_review)

sr.check("1", problem, "boundry")  # type: ignore[arg-type]  # pyright: ignore
sr.check("1", "1", tolerance=0.1)  # type: ignore[call-arg]  # pyright: ignore
Exercise(problem, "minmax")  # type: ignore[arg-type]  # pyright: ignore
Exercise.from_samples([0, 2], ["a", "b"], prior=0.5)  # type: ignore[call-arg]  # pyright: ignore
