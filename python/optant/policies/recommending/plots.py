"""The plot of a recommendation."""

from matplotlib.figure import Figure

from optant.policies.recommending.recommendation import OPTIMAL, Recommendation
from optant.support.figures import COLOURS, new_figure, plain


def plot_recommendation(result: Recommendation) -> Figure:
    figure, (left, right) = new_figure(2)
    kinds = [kind for kind in result if kind != OPTIMAL]
    left.axvline(0, color="0.4", linewidth=0.8)
    for place, (kind, colour) in enumerate(zip(kinds, COLOURS, strict=False)):
        if result.yardstick:
            shortfall = result.gap(kind)
        else:
            shortfall = result.difference(result.best, kind) if result[kind].maximize else result.difference(kind)
        left.plot(shortfall.interval(), [place, place], color=colour)
        left.plot(shortfall.mean, place, "o", color=colour)
        right.plot(result.seconds[kind], place, "o", color=colour)
    limits = (len(kinds) - 0.5, -0.5)
    left.set_yticks(range(len(kinds)), [f"{kind}\n{plain(result.names[kind])}" for kind in kinds])
    left.set(ylim=limits, xlabel=result.label, title=f"Short of {result.yardstick or 'the best'}, 95% interval")
    right.set_yticks(range(len(kinds)), kinds)
    right.set(ylim=limits, xscale="log", xlabel="seconds, in a batch", title="Time per decision")
    return figure
