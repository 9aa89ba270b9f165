from hypothesis import given
from hypothesis import strategies as st

from decoct_core.device import chunks
from decoct_core.randomness import Stream, sample


@given(st.integers(1, 500), st.integers(0, 600))
def test_chunks_cover_everything_once_within_the_limit(count, most):
    parts = [range(count)[part] for part in chunks(count, most)]
    assert [index for part in parts for index in part] == list(range(count))
    assert all(1 <= len(part) <= max(1, most) for part in parts)


@given(st.integers(1, 50), st.integers(1, 200))
def test_a_sample_repeats_only_when_it_must_and_then_evenly(population, count):
    drawn = sample(Stream(0).generator(), population, count).tolist()
    repeats = [drawn.count(each) for each in range(population)]
    assert sum(repeats) == count
    assert max(repeats) - min(repeats) <= 1
