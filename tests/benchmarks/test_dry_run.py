"""The dry run's counting, on programs whose answers can be worked out by hand. None needs the CUDA plugin."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from benchmarks.dry_run.counting import count
from benchmarks.dry_run.trips import Trips, named

NESTED = """
%double (p: f32[100]) -> f32[100] {
  %p = f32[100]{0} parameter(0)
  ROOT %sum = f32[100]{0} add(%p, %p)
}
%test (p: f32[100]) -> pred[] {
  %p = f32[100]{0} parameter(0)
  ROOT %more = pred[] custom-call(%p), custom_call_target="more"
}
%inner (p: f32[100]) -> f32[100] {
  %p = f32[100]{0} parameter(0)
  ROOT %doubled = f32[100]{0} fusion(%p), kind=kLoop, calls=%double
}
%skip (p: f32[100]) -> f32[100] {
  ROOT %p = f32[100]{0} parameter(0)
}
%work (p: f32[100]) -> f32[100] {
  %p = f32[100]{0} parameter(0)
  ROOT %fixed = f32[100]{0} while(%p), condition=%test, body=%inner, backend_config={"known_trip_count":{"n":"7"}}
}
%outer (p: f32[100]) -> f32[100] {
  %p = f32[100]{0} parameter(0)
  %one = s32[] constant(1)
  %kept = f32[100]{0} copy(%p)
  ROOT %if = f32[100]{0} conditional(%one, %p, %kept), branch_computations={%skip, %work}, op_name="site_b/cond"
}
ENTRY %main (p: f32[100]) -> f32[100] {
  %p = f32[100]{0} parameter(0)
  ROOT %open = f32[100]{0} while(%p), condition=%test, body=%outer, op_name="f/vmap(site_a)/while"
}
"""
IN_PLACE = """
%move (table: f32[1000], places: s32[10,1]) -> f32[1000] {
  %table = f32[1000]{0} parameter(0)
  %places = s32[10,1]{1,0} parameter(1)
  %other = u8[50,100]{1,0} parameter(2)
  %flat = u8[5000]{0} bitcast(%other)
  %found = u8[10]{0} gather(%flat, %places), slice_sizes={1}
  %values = f32[10]{0} convert(%found)
  ROOT %moved = f32[1000]{0} scatter(%table, %places, %values), to_apply=%second
}
ENTRY %main () -> f32[1000] {
  %all = (f32[1000]{0}, s32[10,1]{1,0}, /*index=2*/u8[50,100]{1,0}) parameter(0)
  %table = f32[1000]{0} get-tuple-element(%all), index=0
  %places = s32[10,1]{1,0} get-tuple-element(%all), index=1
  %other = u8[50,100]{1,0} get-tuple-element(%all), index=2
  ROOT %moved = f32[1000]{0} fusion(%table, %places, %other), kind=kInput, calls=%move
}
"""


def test_nested_loops_and_a_conditional_are_counted_by_their_trips():
    trips = Trips()
    trips.counts.update({("site_a", "entered"): 1, ("site_a", 0): 5})
    trips.counts.update({("site_b", "entered"): 5, ("site_b", 0): 3, ("site_b", 1): 2})
    tests, copies, fusions = 5 + 1, 5, 2 * 7
    expected = tests + copies + fusions, tests + 5 + 1, tests * 401 + (copies + fusions) * 800
    assert count(NESTED, trips) == pytest.approx(expected)


def test_a_loop_that_was_not_measured_is_an_error():
    with pytest.raises(LookupError, match="site_a"):
        count(NESTED, Trips())


def test_a_gather_and_a_scatter_count_only_what_they_touch():
    places, gathered, scattered = 10 * 4, 10 * 1, 2 * 10 * 4
    assert count(IN_PLACE, Trips()) == pytest.approx([1, 1, places + gathered + scattered])


def test_trips_measured_in_a_narrow_program_count_the_waits_of_a_wide_one():
    def program(values, passes):
        def one_pass(carry):
            number, values = carry
            values = lax.fori_loop(0, 4, lambda _, values: jnp.sin(values), values)
            values = lax.cond(number % 3 == 0, lambda: lax.fori_loop(0, number, inner, values), lambda: values)
            return number + 1, lax.switch(number, [jnp.sin, jnp.cos, jnp.tanh], values)

        return lax.while_loop(lambda carry: carry[0] < passes, one_pass, (0, values))[1]

    def inner(_, values):
        return jnp.cos(values)

    trips = Trips()
    jax.jit(named(program, trips))(np.ones(2, np.float32), 7).block_until_ready()
    jax.effects_barrier()
    text = jax.jit(named(program)).lower(np.ones(4096, np.float32), 7).compile().as_text()
    # The innermost loop is reached in passes 0, 3 and 6, and each loop makes one more test than it does passes.
    assert count(text, trips)[1] == pytest.approx((7 + 1) + 7 + 7 + (1 + 4 + 7) + 1)
