"""The parts of the store, opened together."""

from decoct.home import home
from decoct_store.comparisons import Comparisons
from decoct_store.database import Database
from decoct_store.datasets import Datasets
from decoct_store.jobs import Jobs
from decoct_store.leases import Leases
from decoct_store.objects import Objects
from decoct_store.sessions import Sessions
from decoct_store.sets import Sets
from decoct_store.settings import ServiceSettings
from decoct_store.tokens import Tokens
from decoct_store.users import Users, Viewer
from decoct_store.workers import Workers


class View:
    """What one user may see and change. The rest does not exist for them."""

    def __init__(self, database: Database, objects: Objects, viewer: Viewer) -> None:
        self.database, self.objects, self.viewer = database, objects, viewer
        self.jobs = Jobs(database, objects, viewer)
        self.comparisons = Comparisons(database, self.jobs)
        self.datasets = Datasets(database, objects, viewer)
        self.sets = Sets(database, objects, viewer)
        self.users = Users(database, viewer)
        self.workers = Workers(database, viewer)


class Store(View):
    """All of it, as the administrator and the workers see it."""

    def __init__(self, settings: ServiceSettings, patience_seconds: float = 0) -> None:
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
        super().__init__(
            Database(settings.database_url, patience_seconds), Objects(settings.storage_url), Viewer()
        )
        self.leases = Leases(self.database, self.objects, settings.lease_seconds)
        self.tokens, self.sessions = Tokens(self.database), Sessions(self.database)
        self._views: dict[str, View] = {}

    def seen_by(self, user: str) -> View:
        if user not in self._views:
            self._views[user] = View(self.database, self.objects, Viewer(user))
        return self._views[user]

    def prepare(self) -> None:
        """At the start of an API or a worker."""
        self.database.migrate()
        self.objects.prepare()
