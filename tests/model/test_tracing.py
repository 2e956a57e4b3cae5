"""Recorded arithmetic, replayed and differentiated by the core."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import gamma

import statespace_gp as sg
from statespace_gp.core.tape import play, rewind
from statespace_gp.model.tracing import Recorder


def formula(a, b):
    return np.exp(-a) * np.sqrt(b) + np.log(a + b) / b**2 - (1 - a) + b**a + 2 / a - a**1.5


@given(st.floats(0.1, 5), st.floats(0.1, 5))
def test_a_replay_gives_the_value_and_the_complex_step_derivative(a, b):
    recorder = Recorder(np.ones(2))
    program = recorder.program(np.zeros((1, 1), object), formula(*recorder.inputs))
    registers, gradient = program.registers.copy(), np.zeros(len(program.registers))
    assert play(program.operations, program.outputs, np.array([a, b]), registers, np.zeros((1, 1)))
    assert registers[program.total] == pytest.approx(formula(a, b))
    gradient[program.total] = 1.0
    rewind(program.operations, program.outputs, np.zeros((1, 1)), registers, gradient)
    expected = [formula(a + 1e-20j, b).imag * 1e20, formula(a, b + 1e-20j).imag * 1e20]
    assert gradient[:2] == pytest.approx(expected)


@pytest.mark.parametrize(("x", "holds"), [(3.0, True), (-3.0, False)])
def test_a_program_holds_only_where_its_comparisons_do(x, holds):
    recorder = Recorder(np.ones(1))
    program = recorder.program(np.zeros((1, 1), object), abs(recorder.inputs[0]))
    arrays = np.array([x]), program.registers.copy(), np.zeros((1, 1))
    assert play(program.operations, program.outputs, *arrays) == holds


def test_a_symbol_cancels_its_negative_exactly():
    (a,) = Recorder(np.ones(1)).inputs
    negative = -a
    assert [a + negative, negative + a, -negative - a] == [0.0, 0.0, 0.0]


def test_the_math_module_is_refused_with_advice():
    with pytest.raises(TypeError, match=r"use only .* np\.sqrt"):
        math.sqrt(Recorder(np.ones(1)).inputs[0])


@pytest.mark.parametrize(
    "operation",
    [np.cos, gamma, math.cos, round, lambda a: a % 2, lambda a: np.hypot(1.0, a), np.isfinite],
)
def test_a_kernel_that_cannot_be_traced_is_told_the_allowed_operations(operation):
    class Custom(sg.kernels.Matern12):
        def blocks(self):
            return [sg.kernels.Block([[-1.0]], [1.0 * operation(self.sigma)])]

    with pytest.raises(TypeError, match=r"use only \+ - \* /.* np\.log"):
        sg.GP(Custom(1.0, 1.0), noise=0.1).fit(np.sin(np.arange(20.0)))
