import gc

from decoct_store.broker import Broker


def test_the_embedded_broker_counts_wake_ups_without_running_out_of_connections(tmp_path):
    broker = Broker(f"sqla+sqlite:///{tmp_path}/queue.db")
    gc.disable()  # a collection would hide a leak
    try:
        for sent in range(40):
            assert broker.waiting() == sent
            broker.wake()
    finally:
        gc.enable()


def test_another_projects_celery_settings_are_ignored(tmp_path, monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
    Broker(f"sqla+sqlite:///{tmp_path}/queue.db").wake()
    assert (tmp_path / "queue.db").exists()
