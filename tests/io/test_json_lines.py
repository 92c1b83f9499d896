import pytest

from isoforest.io import json_lines


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(json_lines, "_CHUNK_CHARACTERS", 100)


def test_types_are_kept_and_every_key_is_a_column(read):
    table = read(
        '{"id": "007", "n": 1, "x": 1, "ok": true, "user": {"age": 30}}\n\n'
        '{"x": 2.5, "id": "2024-01-01", "n": 9007199254740993, "tags": ["a"]}',
        "rows.jsonl",
    )
    assert table.columns == ["id", "n", "x", "ok", "user.age", "tags"]
    assert table.rows == [
        ["007", 1, 1.0, True, 30, None],
        ["2024-01-01", 9007199254740993, 2.5, None, None, '["a"]'],
    ]


@pytest.mark.parametrize(
    ("late", "text"),
    [('"n/a"', "n/a"), ("true", "true"), ("9007199254740993",) * 2, ("1" * 30,) * 2],
)
def test_a_late_value_of_another_type_makes_the_column_text(read, late, text):
    table = read('{"x": 1.5}\n' * 100 + f'{{"x": {late}, "new": 1}}', "rows.jsonl")
    assert (table.rows[0], table.rows[-1]) == (["1.5", None], [text, 1])


def test_a_long_integer_is_not_rounded_for_a_later_fraction(read):
    small = '{"x": 1}\n' * 120
    table = read(small + '{"x": 9007199254740993}\n' + small + '{"x": 0.5}', "rows.jsonl")
    assert table.rows[120] == ["9007199254740993"]


@pytest.mark.parametrize("line", ["null", '{"x": 1}{"x": 1}', '{"x": 01}'])
def test_a_late_bad_line_is_named(read, line):
    with pytest.raises(ValueError, match="line 121"):
        read('{"x": 1}\n' * 120 + line, "rows.jsonl")


def test_one_array_of_objects(read):
    assert read('[\n {"a": 1},\n {"a": 2}\n]', "rows.json").rows == [[1], [2]]


@pytest.mark.parametrize("line", ['{"a": 1,}', "[1]", "[" * 100_000])
def test_a_bad_line_is_named(read, line):
    with pytest.raises(ValueError, match=r"rows\.jsonl: line 3"):
        read('{"a": 1}\n\n' + line, "rows.jsonl")


def test_an_object_around_the_rows_or_as_the_only_row(read):
    rows = '[{"a": 1}, {"a": 2}, {"a": 3}]'
    for text in f'{{"count": 3, "data": {rows}}}', f'{{\n "data": {rows}\n}}':
        table = read(text, "rows.json")
        assert (table.rows, table.notes) == ([[1], [2], [3]], 'read the rows under "data"')
    assert read('{\n "a": 1\n}', "row.json").rows == [[1]]
    with pytest.raises(ValueError, match='orient="records"'):
        read('{"a": {"0": 1, "1": 2}}', "columns.json")
