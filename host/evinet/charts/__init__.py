"""Figures as plain dicts for plotly.js, and the self-contained page that holds them."""

from evinet.charts.duval import pentagon_figure, triangle_figure
from evinet.charts.look import PLOT_CONFIG, Figure, Style, figure, plain, style
from evinet.charts.page import Block, Grid, Section, page_html, plotly_script, write_page
from evinet.charts.series import belief_bars_figure, belief_figure, fill_pattern, thinned, trend_figure

__all__ = [
    "PLOT_CONFIG",
    "Block",
    "Figure",
    "Grid",
    "Section",
    "Style",
    "belief_bars_figure",
    "belief_figure",
    "figure",
    "fill_pattern",
    "page_html",
    "pentagon_figure",
    "plain",
    "plotly_script",
    "style",
    "thinned",
    "trend_figure",
    "triangle_figure",
    "write_page",
]
