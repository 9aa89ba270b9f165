"""What the service keeps: jobs in a database, files in object storage, and wake-ups in a broker."""
