import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from pointlk.registration.geometry import threads as parallel
from pointlk.registration.geometry.threads import in_parallel, in_parts


def test_nested_work_comes_back_in_order():
    table = in_parallel(lambda row: in_parallel(lambda column: row * column, range(9)), range(20))
    assert np.array_equal(table, np.outer(range(20), range(9)))


def test_an_error_on_another_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda number: 1 / number, [3, 2, 1, 0])


def test_an_error_drops_the_work_that_has_not_begun(monkeypatch):
    monkeypatch.setattr(parallel, "THREADS", 2)
    failed, done = threading.Event(), []
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda number: 1 / number and failed.wait() and done.append(number), range(99))
    failed.set()
    parallel._pool().submit(int).result()  # behind whatever is still queued
    assert len(done) <= 8


@pytest.mark.parametrize("count", [0, 1, 7, 1001])
def test_parts_cover_each_row_once(monkeypatch, count):
    monkeypatch.setattr(parallel, "THREADS", 3)
    rows = np.arange(count)
    assert np.array_equal(np.concatenate(in_parts(rows.__getitem__, count, 2)), rows)


def test_the_answer_does_not_depend_on_the_threads_and_pytorch_keeps_its_own(scanned, monkeypatch):
    poses, before = [], torch.get_num_threads()
    for threads in 1, 3:
        monkeypatch.setattr(parallel, "THREADS", threads)
        poses.append(scanned("drift").align(device="cpu").transform)
    assert np.array_equal(*poses)
    assert torch.get_num_threads() == before


def test_the_last_of_overlapping_calls_puts_back_the_threads_of_openblas():
    def counts():
        return {each["num_threads"] for each in parallel._blas().info()}

    if not counts():
        pytest.skip("NumPy has no OpenBLAS here")
    with parallel._blas().limit(limits=2):
        first, second = parallel.serial_blas(), parallel.serial_blas()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert counts() == {1}
        second.__exit__(None, None, None)
        assert counts() == {2}


def test_a_thread_that_starts_meanwhile_gets_the_usual_pytorch_threads():
    def on_a_new_thread():
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(torch.get_num_threads).result()

    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        with parallel.serial_torch():
            assert (torch.get_num_threads(), on_a_new_thread()) == (1, 3)
        assert parallel.tensors_in_parallel(lambda _: torch.get_num_threads(), range(9)) == [1] * 9
        assert (torch.get_num_threads(), on_a_new_thread()) == (3, 3)
    finally:
        torch.set_num_threads(before)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_gets_threads_of_its_own(monkeypatch):
    monkeypatch.setattr(parallel, "THREADS", 2)
    in_parallel(abs, [1, 2])
    context = multiprocessing.get_context("fork")
    meeting = context.Barrier(2, timeout=20)
    child = context.Process(target=in_parallel, args=(lambda _: meeting.wait(), [1, 2]))
    child.start()
    child.join()
    assert child.exitcode == 0
