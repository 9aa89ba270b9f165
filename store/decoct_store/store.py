"""The parts of the store, opened together."""

from decoct.home import home
from decoct_store.comparisons import Comparisons
from decoct_store.database import Database
from decoct_store.datasets import Datasets
from decoct_store.jobs import Jobs
from decoct_store.leases import Leases
from decoct_store.objects import Objects
from decoct_store.sets import Sets
from decoct_store.settings import ServiceSettings
from decoct_store.tokens import Tokens


class Store:
    def __init__(self, settings: ServiceSettings) -> None:
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
        self.database = Database(settings.database_url)
        self.objects = Objects(settings.storage_url)
        self.jobs = Jobs(self.database, self.objects)
        self.comparisons = Comparisons(self.database, self.jobs)
        self.datasets = Datasets(self.database, self.objects)
        self.sets = Sets(self.database, self.objects)
        self.leases = Leases(self.database, self.objects, settings.lease_seconds)
        self.tokens = Tokens(self.database)

    def prepare(self) -> None:
        """At the start of an API or a worker."""
        self.database.migrate()
        self.objects.prepare()
