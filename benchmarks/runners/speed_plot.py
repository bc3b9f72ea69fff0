"""Draws scores against speeds. `speed_plot.py POINTS OUTPUT`, where POINTS is the JSON that the suite prepares."""

import json
import sys
from itertools import cycle

from matplotlib import pyplot, ticker

OURS, OTHERS = "#0b62a4", "#6b6b6b"

given = json.loads(sys.argv[1])
pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.family": "sans-serif"})
figure, axes = pyplot.subplots(figsize=(9, 4.5), layout="constrained")
ours, others = cycle("oD*"), cycle("^svPX")
for point in sorted(given["points"], key=lambda point: -point["score"]):
    marker, colour = (next(ours), OURS) if point["ours"] else (next(others), OTHERS)
    errors = [[point["score"] - point["low"]], [point["high"] - point["score"]]]
    style = {"fmt": marker, "color": colour, "markersize": 8, "elinewidth": 0.6, "label": point["title"]}
    axes.errorbar(point["speed"], point["score"], errors, **style)
figure.legend(loc="outside right center")
axes.set(xscale="log", xlabel="Documents a second", ylabel=given["measure"], title=given["title"])
axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,g}"))
axes.grid(color="#e6e6e6")
axes.spines[["top", "right"]].set_visible(False)
figure.savefig(sys.argv[2], metadata={"Date": None} if sys.argv[2].endswith(".svg") else None)
