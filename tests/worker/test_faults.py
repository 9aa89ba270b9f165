from benchmarks.faults import fault_run
from tests.servers import program


def test_every_kind_of_fault_leaves_each_job_its_one_undisturbed_result():
    for name in ("initdb", "redis-server", "weed"):
        program(name)
    outcome = fault_run(job_count=8, fault_count=8, seed=0)
    assert (outcome.violations, len(outcome.faults)) == ([], 8)
    assert outcome.interrupted
