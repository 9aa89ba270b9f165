"""How the database and the storage say that they are not there."""

from obstore.exceptions import BaseError as StorageError
from sqlalchemy.exc import DBAPIError

OUTAGES = (DBAPIError, StorageError, OSError)
