"""Which categories a model may keep as text. Of the others it keeps a short hash."""

import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from isoforest.columns.column import CategoryColumn, category_key, is_yes_or_no, short_hash
from isoforest.columns.names import words_of

COMMON_ROWS = 20  # so many rows share a value that it names no one
COMMON_SHARE, FEWEST_ROWS = 0.05, 5  # or in a small table, this share and at least so many
# However common, these name someone: an e-mail or network address, or a phone or account number.
PERSONAL_VALUE = re.compile(r"\S@\S|(\d\D{0,2}){7}|\d+(\.\d+){3}|(:[\da-f]*){4}", re.IGNORECASE)
PERSON = (
    "user|customer|client|patient|employee|staff|member|person|contact|owner|student|driver"
    "|passenger|buyer|seller|payee|payer|author|manager|holder|guest|recipient|sender|account"
)
PERSONAL_NAME = re.compile(
    rf"^name$|(^| )(({PERSON}) ?(name|id|no|number)?|(first|last|full|given|family|sur|nick) ?name"
    r"|login|e ?mail|phone|mobile|ssn|iban|password|token|secret|address( \d)?|ip)$"
)


def hide_rare(column: CategoryColumn, counts: NDArray[np.intp]) -> CategoryColumn:
    """Return `column` with only the text that names no one. `counts` are its categories' rows."""
    texts = [str(text) for text in column.categories]
    if is_yes_or_no(map(category_key, texts)):
        return column
    least = np.clip(COMMON_SHARE * counts.sum(), FEWEST_ROWS, COMMON_ROWS)
    is_personal = PERSONAL_NAME.search(words_of(column.name))
    kept = (
        text
        if not text or (count >= least and not is_personal and not PERSONAL_VALUE.search(text))
        else short_hash(category_key(text))
        for text, count in zip(texts, counts.tolist(), strict=False)
    )
    return replace(column, categories=tuple(kept))
