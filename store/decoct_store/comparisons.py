"""Comparisons: jobs that were asked for together, and that make one table."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import sqlalchemy as sa

from decoct.report import Report
from decoct.resources import CellState, ComparisonState, Page
from decoct_store.database import Database
from decoct_store.jobs import Jobs, plan_digest
from decoct_store.rows import NotFound, find, make_once, new_id, page
from decoct_store.tables import comparisons, jobs
from decoct_store.users import check_limits


class PlannedCell(NamedTuple):
    labels: list[str]
    spec: dict[str, Any]
    plan: dict[str, Any] | None
    refusal: str | None = None


class Comparisons:
    def __init__(self, database: Database, jobs: Jobs) -> None:
        self.database, self.jobs, self.viewer = database, jobs, jobs.viewer
        self._own = self.viewer.sees(comparisons)

    def submit(
        self, spec: dict[str, Any], cells: Sequence[PlannedCell], idempotency_key: str | None
    ) -> ComparisonState:
        """The comparison and all its jobs, or nothing."""
        key = self.viewer.key(idempotency_key)

        def make(connection: sa.Connection) -> str:
            made: set[str] = set()
            stored = [self._cell(connection, each, made) for each in cells]
            new = {
                "id": (made_id := new_id()),
                "spec": spec,
                "cells": stored,
                "idempotency_key": key,
                "owner": self.viewer.name,
            }
            connection.execute(sa.insert(comparisons).values(**new, created_at=self.database.now))
            if made:
                check_limits(connection, self.viewer.name)
            return made_id

        return self.get(make_once(self.database, comparisons, spec, key, make))

    def _cell(self, connection: sa.Connection, cell: PlannedCell, made: set[str]) -> dict[str, Any]:
        if cell.plan is None:
            return {"labels": cell.labels, "error": cell.refusal}
        usable = (jobs.c.status == "succeeded") | (
            jobs.c.status.in_(("queued", "running")) & ~jobs.c.cancel_requested
        )
        same = sa.select(jobs.c.id).where(
            jobs.c.plan_digest == plan_digest(cell.plan), jobs.c.owner == self.viewer.name, usable
        )
        if (job_id := connection.scalar(same.order_by(jobs.c.position).limit(1))) is None:
            made.add(job_id := self.jobs.insert(connection, cell.spec, cell.plan).id)
        return {"labels": cell.labels, "job": job_id, "reused": job_id not in made}

    def get(self, comparison_id: str) -> ComparisonState:
        with self.database.reading() as connection:
            return _state(connection, find(connection, comparisons, comparison_id, self._own))

    def page(self, before: int | None, limit: int) -> Page[ComparisonState]:
        with self.database.reading() as connection:
            return page(connection, comparisons, partial(_state, connection), before, limit, self._own)

    def reports(self, state: ComparisonState) -> dict[str, Report]:
        """By job."""
        finished = [cell.job for cell in state.cells if cell.status == "succeeded"]
        with self.database.reading() as connection:
            rows = connection.execute(sa.select(jobs.c.id, jobs.c.report).where(jobs.c.id.in_(finished)))
            return {job_id: Report.model_validate(report) for job_id, report in rows}

    def cancel(self, comparison_id: str) -> ComparisonState:
        """Only the jobs that it started: someone else is waiting for those that it reused."""
        for cell in reversed(self.get(comparison_id).cells):  # so that no worker moves on to the next
            if cell.job and not cell.reused:
                with suppress(NotFound):
                    self.jobs.cancel(cell.job)
        return self.get(comparison_id)

    def delete(self, comparison_id: str) -> None:
        with self.database.writing() as connection:
            find(connection, comparisons, comparison_id, self._own)
            connection.execute(sa.delete(comparisons).where(comparisons.c.id == comparison_id))


def _state(connection: sa.Connection, row: sa.RowMapping) -> ComparisonState:
    query = sa.select(jobs.c.id, jobs.c.status, jobs.c.error)
    found = connection.execute(
        query.where(jobs.c.id.in_([cell["job"] for cell in row["cells"] if "job" in cell]))
    )
    outcomes = {job_id: {"status": status, "error": error} for job_id, status, error in found}
    cells = [
        CellState(
            **cell,
            **(outcomes.get(cell["job"], {"status": "deleted"}) if "job" in cell else {"status": "refused"}),
        )
        for cell in row["cells"]
    ]
    finished = sum(cell.status not in ("queued", "running") for cell in cells)
    return ComparisonState.model_validate(
        {**row, "cells": cells, "finished": finished, "done": finished == len(cells)}
    )
