"""Catch a scraper and a botnet in a web server's log, though no single request is odd."""

import numpy as np
import pandas as pd

import isoforest

rng = np.random.default_rng(0)
MIDNIGHT = pd.Timestamp("2025-03-03")


def requests(ip: str, seconds: np.ndarray, pages: np.ndarray) -> dict[str, np.ndarray]:
    sizes = rng.lognormal(9.5, 0.5, len(pages)).round()
    return {"ip": np.full(len(pages), ip), "time": seconds, "page": pages, "bytes": sizes}


# People come at any time and read a few pages, at an uneven pace.
visits = []
for person in range(1500):
    n = 2 + rng.poisson(6)
    seconds = rng.uniform(0, 6 * 3600) + rng.exponential(25, n).cumsum()
    visits.append(requests(f"10.0.{person // 250}.{person % 250}", seconds, rng.zipf(1.3, n) % 900))

# The scraper walks through the whole catalogue, a page a second.
SCRAPER = "192.0.2.7"
visits.append(requests(SCRAPER, 7200 + np.arange(900.0), np.arange(900)))

# Each of 700 bots makes no more requests than a keen reader, but all to one page, on a timer.
BOTS = [f"172.16.{bot // 250}.{bot % 250}" for bot in range(700)]
for bot in BOTS:
    seconds = 14_400 + rng.uniform(0, 60) + rng.normal(15, 0.3, 14).cumsum()
    visits.append(requests(bot, seconds, np.ones(14, int)))

log = pd.DataFrame({name: np.concatenate([visit[name] for visit in visits]) for name in visits[0]})
log["time"] = MIDNIGHT + pd.to_timedelta(log["time"], "s")
log["page"] = "/item/" + log["page"].astype(str)

table = isoforest.windows(log, entity="ip", time="time", every="5m")
print(f"{len(log):,} requests make {len(table):,} windows")
result = isoforest.detect(table, ignore=["ip", "window"])
strangest = result.top(3)
print(strangest[["ip", "window", "reason"]].to_string(index=False))
assert set(strangest["ip"]) == {SCRAPER}

# The bots are too many to be outliers, but they are reported as a group.
(group,) = result.groups
print(f"A group of {group.size} windows are alike: {group.description}")
members = set(table["ip"].iloc[group.rows])
assert len(members & set(BOTS)) > 0.95 * len(members | set(BOTS))
