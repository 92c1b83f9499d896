import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from isoforest.cli.app import app


@pytest.fixture(scope="session")
def sales():
    """600 sales, as text. Row 78 has an absurd price."""
    rng, n = np.random.default_rng(0), 600
    product = rng.integers(3, size=n)
    table = pd.DataFrame(
        {
            "id": [f"{i:05}" for i in range(n)],
            "at": pd.Timestamp("2024-03-01") + pd.to_timedelta(np.arange(n), "h"),
            "shop": rng.choice(["north", "south"], n),
            "product": np.array(["tea", "mug", "kettle"])[product],
            "unit_price": (np.array([4, 12, 60])[product] * rng.uniform(0.9, 1.1, n)).round(2),
            "weight": (product + rng.normal(5, 0.1, n)).round(2),
        }
    )
    table.loc[77, "unit_price"] = 9000
    return table.astype(str)


@pytest.fixture
def folder(sales, tmp_path, monkeypatch):
    """The current folder, which holds sales.csv."""
    monkeypatch.chdir(tmp_path)
    sales.to_csv("sales.csv", index=False)
    return tmp_path


@pytest.fixture
def run(folder):
    """Runs a command line, and checks its exit status."""

    def run(command, status=0, input=None):
        result = CliRunner().invoke(app, command, input=input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
