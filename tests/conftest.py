import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.servers", "tests.services"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

REAL_DATA = os.environ.get("DECOCT_DATA")


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips", action="store_true", help="fail where a server or the real data is missing"
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips") and item.path.name != "test_gpu.py":
        report.outcome, report.longrepr = "failed", report.longrepr[-1]
    return report


@pytest.fixture(scope="session", autouse=True)
def own_environment(tmp_path_factory):
    """No test reaches the developer's own service, storage or files."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("DECOCT_", "AWS_")):
                patch.delenv(name)
        patch.setenv("DECOCT_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("CUDA_VISIBLE_DEVICES", "")  # the tests of exact repeatability hold on a CPU
        yield


@pytest.fixture
def home(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("DECOCT_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA or not all(Path(REAL_DATA, name).is_dir() for name in ("mnist", "cifar10", "cifar100")):
        pytest.skip("DECOCT_DATA does not name a folder with mnist, cifar10 and cifar100")
    return Path(REAL_DATA)
