"""`jaxbandit next`."""

from dataclasses import replace
from typing import Annotated

import typer
lazy from matplotlib.figure import Figure

from jaxbandit.cli import options as o
from jaxbandit.cli.groups import LogSource, Output
lazy from jaxbandit.cli import parse, show
lazy from jaxbandit.logs.read import read_ongoing
lazy from jaxbandit.planning.advice.advice import Advice, advise


def next_batch(
    source: LogSource,
    spend: Annotated[str | None, typer.Option(metavar="AMOUNT", help="The money to split, in the log's units.")] = None,
    pulls: Annotated[str | None, typer.Option(metavar="N", help="Or the pulls to split.")] = None,
    new: Annotated[
        list[str] | None, typer.Option(metavar="ARM", help="An arm that has no rows yet. Repeat it for several.")
    ] = None,
    delta: Annotated[float, typer.Option(metavar="CHANCE", help="The risk of stopping on a wrong arm.")] = 0.05,
    tolerance: Annotated[float, typer.Option(metavar="SHARE", help="An arm this close to the best will do.")] = 0.0,
    mechanism: Annotated[
        str, typer.Option("--mechanism", "-m", metavar="SPEC", help="The rule that makes the split, such as uniform.")
    ] = "auto",
    seed: Annotated[int, typer.Option(metavar="N", help="The same log and seed give the same advice.")] = 0,
    reward_scale: o.RewardScale = None,
    cost_scale: o.CostScale = None,
    form: o.Format = o.Formats.table,
    plot: o.Plot = None,
) -> None:
    """From the log of a running test: the leader, whether you may stop, and how to split the next spend."""

    if not source.log:
        raise ValueError("give the test's results so far, as in --log ads.csv --arm keyword --reward clicks")
    if both := sorted(set(new or ()) & set(source.exclude or ())):
        raise ValueError(f"{both[0]!r} is given to both --new and --exclude; leave it out of one")
    show.check(Output(plot=plot))
    rule = parse.mechanism(mechanism)
    money = None if spend is None else parse.number("--spend", spend)
    count = None if pulls is None else parse.count("--pulls", pulls)
    log = read_ongoing(source.log, parse.log_request(source))
    if reward_scale is not None:
        log = replace(log, reward=log.reward.with_scale(reward_scale))
    if cost_scale is not None:
        log = replace(log, cost=log.cost.with_scale(cost_scale))
    advice = advise(log, rule, spend=money, pulls=count, new=new or (), delta=delta, tolerance=tolerance, seed=seed)

    def draw() -> None:
        if plot is not None:
            show.save_picture(advice.plot(_ratio_label(source), Figure()), plot, dpi=130)

    show.deliver(lambda: _write(advice, form), draw)


def _write(advice: Advice, form: o.Formats) -> None:
    if advice.notes:
        show.say(*advice.notes, "")
    if form in (o.Formats.csv, o.Formats.json):
        verdict = {"leader": advice.leader, "can_stop": advice.can_stop, "verdict": advice.verdict}
        show.write([record | verdict for record in advice.records], form)
    elif form is o.Formats.table:
        show.answer(str(advice))
    else:
        show.write(advice.shown_records, form, notes=advice.verdict)


def _ratio_label(source: LogSource) -> str:
    """Such as "clicks per spend", unless each arm has a column of its own."""

    def named(columns: list[str] | None, otherwise: str) -> str:
        return columns[0] if columns and len(columns) == 1 else otherwise

    per = named(source.cost, "cost") if source.cost else named(source.count, "pull")
    return f"{named(source.reward, 'reward')} per {per}"
