"""A sum, difference or product that holds in nearly every other row."""

from collections.abc import Iterator, Sequence
from math import isfinite, prod
from typing import TYPE_CHECKING, Self

from isoforest.checks.check import Fault
from isoforest.checks.rules import Excuse, Rule
from isoforest.columns import wording
from isoforest.columns.cells import Cells

if TYPE_CHECKING:
    from isoforest.checks.sample import Sample


class Arithmetic(Fault):
    """The column is the sum of `terms` times `weights`, or else `factor` times all the terms."""

    name, fault = "arithmetic", "{column} does not add up in {rows}"

    terms: tuple[int, ...]
    weights: tuple[float, ...]  # a sum's signs, or how far each term of a product may be rounded
    factor: float  # of a product, or 0 for a sum
    slack: float  # for rounding
    places: int  # the column's decimal places
    excuse: Excuse = Excuse()

    @classmethod
    def fit(cls, sample: "Sample") -> Iterator[Self]:
        from isoforest.checks.equations import find_equations

        return (cls(**fields) for fields in find_equations(sample))

    def rule(self, line: int) -> Rule:
        rule = Rule("product" if self.factor else "sum", self.column, excuse=self.excuse)
        equation = {"terms": self.terms, "weights": self.weights, "value": self.factor}
        return rule._replace(**equation, slack=self.slack, score=self.score)  # type: ignore[arg-type]

    @property
    def suspects(self) -> Sequence[int]:
        return self.column, *self.terms

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        names = [cells.columns[k].name for k in self.terms]
        if self.factor:
            formula = " * ".join([wording.number(self.factor)] * (self.factor != 1) + names)
        else:
            signs = (" + " if weight > 0 else " - " for weight in self.weights)
            formula = "".join(map(str.__add__, signs, names)).removeprefix(" + ").strip()
        expected = self.expected(cells, row, column)
        if column == self.column:
            return cells.words(column, row), f" ({formula} is {expected})"
        rule = f"{cells.columns[self.column].name} = {formula}"
        return cells.words(column, row), f" (expected {expected or 'otherwise'}, as {rule})"

    def expected(self, cells: Cells, row: int, column: int) -> str | None:
        total = cells.values.item(self.column, row)
        others = {k: cells.values.item(k, row) for k in self.terms if k != column}
        if self.factor:
            rest = self.factor * prod(others.values())
            value = rest if column == self.column else total / rest if rest else float("nan")
        else:
            signs = dict(zip(self.terms, self.weights, strict=True))
            rest = sum(signs[k] * each for k, each in others.items())
            value = rest if column == self.column else (total - rest) * signs[column]
        return wording.number(round(value, max(self.places, 2))) if isfinite(value) else None
