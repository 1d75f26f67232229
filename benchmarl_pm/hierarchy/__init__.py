"""Kou et al.'s three-tier agent: features, routed experts, a constrained allocator, and a choice between modes."""

from benchmarl_pm.hierarchy.agent import Agent, Run
from benchmarl_pm.hierarchy.audit import Audit
from benchmarl_pm.hierarchy.experts import Expert, Past
from benchmarl_pm.hierarchy.settings import Settings

__all__ = ["Agent", "Audit", "Expert", "Past", "Run", "Settings"]
