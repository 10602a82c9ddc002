"""Work in a thread, which the window's timer waits for."""

import gc
import threading

import pytest
from WeritasLib.stepper import Stepper, in_thread


def test_the_window_goes_on_while_a_thread_works_and_finishing_waits_for_it(desktop):
    go_on, values = threading.Event(), []

    def work():
        values.append((yield from in_thread(lambda: (go_on.wait(30), gc.isenabled()))))

    stepper = Stepper()
    stepper.start(work())
    desktop.wait_until(lambda: not gc.isenabled())
    assert stepper.running and not values
    go_on.set()
    stepper.finish()
    assert values == [(True, False)] and not stepper.running
    desktop.wait_until(gc.isenabled)


def test_an_error_in_the_thread_is_raised_in_the_work():
    with pytest.raises(ZeroDivisionError):
        list(in_thread(lambda: 1 / 0))
