"""A finished run's agents as a strategy."""

from datetime import date
from pathlib import Path

from benchmarl_pm.core.configuration import Settings
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.garbage import lasting_imports
from benchmarl_pm.env.loaded_task import LoadedTask
from benchmarl_pm.portfolio import Findings
from benchmarl_pm.portfolio.combiners import LEARNED
from benchmarl_pm.training.plain_actors import rebuild
from benchmarl_pm.training.stages import Stages
from benchmarl_pm.training.team import Ensemble, Team


class Trained(Team):
    """A finished run's agents, at work on the dates and assets of `loaded`."""

    def __init__(self, settings: Settings, loaded: LoadedTask, stages: Stages, about: Findings) -> None:
        is_learned = loaded.task.rules.combine == LEARNED
        if is_learned and not stages.allocators:
            raise InputError(
                "task.combine=learned needs an allocator, which only our own runs with that setting train. "
                "Set task.combine=equal"
            )
        super().__init__(loaded, _actors(settings, loaded, stages), stages.allocators if is_learned else {})
        self.saved, self.about = stages, about

    def train(self, folder: Path) -> Findings:
        self.saved.save(folder)
        return self.about


def _actors(settings: Settings, loaded: LoadedTask, stages: Stages) -> dict[date, Ensemble]:
    """From their descriptions if the run has them, since the weights alone need BenchMARL, which is slow to import."""
    last_bar = range(len(loaded.market) - 1, len(loaded.market))
    game = loaded.game(last_bar)
    if (width := game.observation_shape[-1]) != stages.width:
        raise InputError(
            f"this policy reads {stages.width} values, but here there are {width}: task.vix, task.factors and "
            "task.series must be as many series as in training"
        )
    if stages.actors:
        return {
            last: [[rebuild(agent, game.observation_shape, game.n_assets) for agent in agents] for agents in seeds]
            for last, seeds in stages.actors.items()
        }
    with lasting_imports():
        from benchmarl_pm.env.task import PortfolioClass
        from benchmarl_pm.training.actors import ActorFactory
        from benchmarl_pm.training.config import TrainingConfig

    task = PortfolioClass.from_settings(settings, loaded)
    factory = ActorFactory(TrainingConfig.from_settings(settings), task, last_bar)
    return {last: [*map(factory.actors, weights)] for last, weights in stages.weights.items()}
