"""One look at the database for all the open event streams."""

import asyncio

from fastapi.concurrency import run_in_threadpool

from decoct_store.jobs import Jobs, News, Position

POLL_SECONDS = 0.5


class Feed:
    """It checks no one's rights: a stream's route has done that."""

    def __init__(self, jobs: Jobs) -> None:
        self.jobs = jobs
        self.asked: set[Position] = set()
        self.round: asyncio.Task[dict[Position, News]] | None = None

    async def next(self, position: Position) -> News:
        self.asked.add(position)
        self.round = self.round or asyncio.create_task(self._look())
        return (await asyncio.shield(self.round))[position]  # one client's leaving must not end it for all

    async def _look(self) -> dict[Position, News]:
        await asyncio.sleep(POLL_SECONDS)
        asked, self.asked, self.round = self.asked, set(), None
        return await run_in_threadpool(self.jobs.news, asked)
