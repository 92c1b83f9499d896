"""A scoring service that takes up a new model, without a pause, whenever its file is replaced.

    MODEL=orders.isf uvicorn app:app --app-dir examples/service

Each worker process watches the file for itself, so `--workers` needs nothing more.
"""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

from fastapi import Body, FastAPI, Request
from fastapi.responses import JSONResponse

from isoforest import Scorer

WATCH_SECONDS = 0.2
MAX_BATCH = 100_000

Cell = bool | int | float | str | None
Event = dict[str, Cell] | list[Cell]

log = logging.getLogger("uvicorn.error")


class Model:
    """The newest sound model that a file has held."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.seen = self.stamp()
        self.scorer = Scorer(path)
        self.problem: str | None = None

    def stamp(self) -> tuple[int, int, int] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            if (stamp := self.stamp()) == self.seen:
                continue
            self.seen = stamp
            try:
                # One assignment is the whole swap: a request keeps the scorer it started with.
                self.scorer = await asyncio.to_thread(Scorer, self.path)
                self.problem = None
                log.info("Took up the new model in %s", self.path)
            except (OSError, ValueError) as error:
                self.problem = str(error)
                log.error("Keeping the old model: %s", error)


model = Model(Path(os.environ["MODEL"]))


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    watching = asyncio.create_task(model.watch())
    yield
    watching.cancel()


app = FastAPI(title="Anomaly scores", lifespan=lifespan)


@app.exception_handler(ValueError)
async def refuse(request: Request, error: ValueError) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 422)


@app.post("/score")
async def score(event: Annotated[Event, Body()]) -> dict[str, Any]:
    """Score one event. It takes microseconds, so it stays on the event loop."""
    scorer = model.scorer
    value = scorer.score_one(event)
    is_outlier = value > scorer.threshold
    reason = scorer.reason_one(event) if is_outlier else None
    return {"anomaly_score": value, "is_outlier": is_outlier, "reason": reason}


@app.post("/score/batch")
def score_batch(events: Annotated[list[Event], Body(max_length=MAX_BATCH)]) -> dict[str, Any]:
    """Score a list of events, all with the same model."""
    scorer = model.scorer
    values = scorer.score(events)
    flags = values > scorer.threshold
    reasons = scorer.reasons(events) if flags.any() else [None] * len(events)
    return {"anomaly_score": values.tolist(), "is_outlier": flags.tolist(), "reason": reasons}


@app.get("/model")
async def describe() -> dict[str, Any]:
    """Tell what the model in use needs, and why the file was refused, if it was."""
    scorer = model.scorer
    return {"columns": scorer.columns, "threshold": scorer.threshold, "problem": model.problem}
