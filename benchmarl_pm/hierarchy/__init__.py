"""Kou et al.'s three-tier agent: features, routed experts, a constrained allocator, and a choice between modes."""

from benchmarl_pm.hierarchy.agent import Agent
from benchmarl_pm.hierarchy.experts import Expert, ExpertView
from benchmarl_pm.hierarchy.settings import HierarchySettings

__all__ = ["Agent", "Expert", "ExpertView", "HierarchySettings"]
