"""Draws scores against speeds. `speed_plot.py POINTS OUTPUT`, where POINTS is the JSON that the suite prepares."""

import json
import sys

from matplotlib import pyplot, ticker

OURS, OTHERS = "#0b62a4", "#6b6b6b"

given = json.loads(sys.argv[1])
pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.family": "sans-serif"})
figure, axes = pyplot.subplots(figsize=(8, 4.5), layout="constrained")
for point in given["points"]:
    place, colour = (point["speed"], point["score"]), OURS if point["ours"] else OTHERS
    errors = [[point["score"] - point["low"]], [point["high"] - point["score"]]]
    axes.errorbar(*place, errors, fmt="o" if point["ours"] else "s", color=colour, elinewidth=0.6)
    axes.annotate(point["title"], place, (7, 3), textcoords="offset points", color=colour, fontsize=9)
axes.set(xscale="log", xlabel="Documents a second", ylabel=given["measure"], title=given["title"])
axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,g}"))
axes.margins(x=0.15)
axes.grid(color="#e6e6e6")
axes.spines[["top", "right"]].set_visible(False)
figure.savefig(sys.argv[2], metadata={"Date": None} if sys.argv[2].endswith(".svg") else None)
