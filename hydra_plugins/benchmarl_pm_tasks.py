"""Gives BenchMARL's own Hydra apps the tasks `portfolio/...`. Hydra imports this in every app, so it is kept light."""

from hydra.core.config_search_path import ConfigSearchPath
from hydra.plugins.search_path_plugin import SearchPathPlugin


class PortfolioTasks(SearchPathPlugin):
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        mains = [each.path.replace("\\", "/") for each in search_path.get_path() if each.provider == "main"]
        if any(path.endswith(("/benchmarl/conf", "/benchmarl.conf")) for path in mains):
            from benchmarl_pm.sweeps.benchmarl_app import offer_tasks

            offer_tasks(search_path)
