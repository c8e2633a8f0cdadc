"""Diagnosis: judge each node, fuse the nodes, say how urgent it is and which fault, and say why."""

from evinet.diagnosis.advising import Advice, advise, advise_all
from evinet.diagnosis.cautioning import cautions
from evinet.diagnosis.context import MAX_NODES, Context, look_back
from evinet.diagnosis.diagnosing import diagnose
from evinet.diagnosis.explaining import Reasons, explain, reasons
from evinet.diagnosis.fusion import RULES
from evinet.diagnosis.results import Diagnoses, stack
from evinet.diagnosis.trends import Trend, with_trends
from evinet.gas.history import Past

__all__ = [
    "MAX_NODES",
    "RULES",
    "Advice",
    "Context",
    "Diagnoses",
    "Past",
    "Reasons",
    "Trend",
    "advise",
    "advise_all",
    "cautions",
    "diagnose",
    "explain",
    "look_back",
    "reasons",
    "stack",
    "with_trends",
]
