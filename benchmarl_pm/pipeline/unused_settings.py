"""Settings that were changed from their defaults, but that the chosen algorithm never reads."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from benchmarl_pm.core.configuration import Settings
from benchmarl_pm.core.defaults import default_of
from benchmarl_pm.results.folder import flatten
from benchmarl_pm.results.wording import setting

Flat = dict[str, Any]  # settings by dotted key
Condition = Callable[[Flat], bool]


@dataclass(frozen=True)
class Rule:
    """Where `applies` holds, nothing reads `keys`. The note gives the setting `because` as the reason."""

    keys: str  # dotted keys, separated by spaces; * matches anything
    because: str
    applies: Condition


def under(key: str, *values: Any, unread: str) -> Rule:
    """`unread` has no effect where `key` has one of `values`."""
    return Rule(unread, key, lambda settings: key in settings and settings[key] in values)


def unless(key: str, *values: Any, unread: str) -> Rule:
    """`unread` has no effect where the run has `key`, with none of `values`."""
    return Rule(unread, key, lambda settings: key in settings and settings[key] not in values)


def _trains_nothing(settings: Flat) -> bool:
    return "experiment.lr" not in settings


def _is_baseline(settings: Flat) -> bool:
    return _trains_nothing(settings) and settings["algorithm.name"] != "hierarchical"


def _reads_prices_alone(settings: Flat) -> bool:
    return _is_baseline(settings) and settings["algorithm.name"] != "custom"


def _is_long_only(settings: Flat) -> bool:
    return settings.get("task.limits.min_weight") is not None and settings["task.limits.min_weight"] >= 0


def _has_no_cost_to_share(settings: Flat) -> bool:
    return not any(settings[f"task.{key}"] for key in ("impact", "volume_impact", "extra_cost"))


def _asks_for_diversity(settings: Flat) -> bool:
    return settings["diversity.measure"] != "none" or settings["diversity.distance"] is not None


def _is_never_advised(settings: Flat) -> bool:
    """Whether the hierarchy's mode has a place for none of the trained policy's roles."""
    places = _POLICY_ROLES.get(str(settings.get("algorithm.mode")), set())
    roles = settings.get("algorithm.policy.roles")
    return isinstance(roles, list) and places.isdisjoint(map(str, roles))


_PPO, _SAC, _DDPG = ("ippo", "mappo", "ppo"), ("isac", "masac"), ("iddpg", "maddpg")
_DSR = ("auto", "dsr")  # the objectives that read task.dsr_bars in a learner's run
_POLICY_ROLES = {
    "adaptive": {"expert", "mode"},
    "regime": {"expert"},
    "consensus": {"expert"},
    "arbiter": {"arbiter"},
    "policy": {"mode"},
}
_OF_LEARNERS = (
    "task.n_agents task.specialists task.one_group task.combine task.combine_window task.action "
    "task.action_scale task.trade_rate task.reward task.reward_scale task.reward_cost_* task.relative_reward "
    "task.shared_reward task.lookback task.return_scale task.market_signals task.features task.foresight "
    "task.layout task.episode_length task.half_life_years task.prior* task.pace task.env task.observations "
    "task.shared_market task.risk_budget"
)
_OF_TRAININGS = "model.* critic_model* protocol.seeds protocol.keep protocol.warm_start learner.* device"
_OF_TEAMS = "task.one_group task.combine* task.shared_* experiment.share_policy_params algorithm.share_param_*"
_OF_FORECASTS = (
    "task.factors task.publication_lag_days algorithm.ridge_penalty algorithm.covariance.* algorithm.allocator.* "
    "algorithm.stress.*"
)
_OF_EXPERTS = "algorithm.experts algorithm.expert_skill algorithm.router.* algorithm.aggregator"
_OF_REPLAY = "experiment.off_policy_* experiment.*_target_update* experiment.polyak_tau"
_OF_CRITICS = "critic_model* experiment.gamma experiment.on_policy_*minibatch* experiment.collect_with_grad"
_OF_EVALUATION = "experiment.evaluation_episodes experiment.evaluation_static experiment.evaluation_deterministic_*"
_OF_DISCRETE_ACTIONS = "algorithm.*discrete_* experiment.prefer_continuous_actions"

# A key is named once, under the first rule that applies to it.
RULES = (
    # Algorithms that train nothing
    Rule(_OF_LEARNERS, "algorithm.name", _trains_nothing),
    Rule(_OF_TRAININGS, "algorithm.name", _trains_nothing),
    Rule("diversity.*", "algorithm.name", lambda s: _trains_nothing(s) and _asks_for_diversity(s)),
    Rule("task.dsr_bars", "algorithm.name", lambda s: _trains_nothing(s) and s["objective"] != "dsr"),
    Rule("task.factors task.series task.publication_lag_days", "algorithm.name", _reads_prices_alone),
    under("algorithm.name", "hierarchical", unread="task.series"),
    Rule("seed", "algorithm.name", _is_baseline),
    # Costs
    Rule("task.capital", "task.volume_impact", lambda s: not s["task.volume_impact"] and not s["task.extra_cost"]),
    Rule("task.shared_market", "task.impact", _has_no_cost_to_share),
    Rule("task.borrow_bps", "task.limits.min_weight", _is_long_only),
    # The hierarchy
    under("algorithm.mode", "arbiter", "policy", unread=_OF_FORECASTS),
    unless("algorithm.mode", "adaptive", "regime", "consensus", unread=_OF_EXPERTS),
    unless("algorithm.mode", "adaptive", unread="algorithm.selection.* algorithm.off_policy.*"),
    unless("algorithm.mode", "regime", unread="algorithm.regime.*"),
    unless("algorithm.mode", "arbiter", unread="algorithm.arbiter.*"),
    under("algorithm.policy.run", None, unread="algorithm.policy.roles algorithm.arbiter.blend"),
    Rule("algorithm.policy.*", "algorithm.mode", _is_never_advised),
    unless("algorithm.selection.bars", None, unread="algorithm.selection.months"),
    under("algorithm.router.kind", "pass_all", unread="algorithm.router.*"),
    unless("algorithm.router.kind", "diversity_aware", unread="algorithm.router.diversity_bonus"),
    unless("algorithm.covariance.kind", "shrunk", unread="algorithm.covariance.shrinkage"),
    # A learner's task
    under("task.n_agents", 1, unread=_OF_TEAMS),
    Rule("diversity.*", "task.n_agents", lambda s: s["task.n_agents"] == 1 and _asks_for_diversity(s)),
    under("diversity.measure", "none", unread="diversity.as_printed"),
    Rule("diversity.weight", "diversity.measure", lambda s: s["diversity.measure"] == "none" and s["diversity.weight"]),
    under("task.combine", "equal", unread="task.combine_window"),
    under("task.trade_rate", 1, unread="task.pace"),
    under("task.prior", [], unread="task.prior_scale"),
    Rule("task.publication_lag_days", "task.factors", lambda s: not s["task.factors"] and not s["task.series"]),
    Rule("task.dsr_bars", "task.reward", lambda s: s["task.reward"] == "log_return" and s["objective"] not in _DSR),
    # A learner's algorithm
    under("algorithm.name", *_PPO, "direct", unread=_OF_REPLAY),
    under("algorithm.name", *_SAC, *_DDPG, unread="experiment.on_policy_*"),
    under("algorithm.name", *_PPO, *_SAC, "direct", unread="experiment.exploration_*"),
    under("algorithm.name", *_PPO, "direct", unread="experiment.exclude_buffer_from_checkpoint"),
    under("algorithm.name", *_PPO, *_SAC, *_DDPG, "direct", unread=_OF_DISCRETE_ACTIONS),
    under("algorithm.name", "direct", unread=_OF_CRITICS),
    under("algorithm.worst", 0, unread="algorithm.worst_temperature"),
    under("algorithm.fixed_alpha", True, unread="algorithm.target_entropy"),
    under("experiment.soft_target_update", True, unread="experiment.hard_target_update_frequency"),
    under("experiment.soft_target_update", False, unread="experiment.polyak_tau"),
    under("experiment.off_policy_use_prioritized_replay_buffer", False, unread="experiment.off_policy_prb_*"),
    under("experiment.clip_grad_val", None, unread="experiment.clip_grad_norm"),
    under("experiment.evaluation", False, unread=_OF_EVALUATION),
)


def unused_settings(settings: Settings) -> dict[str, list[str]]:
    """The changed keys that nothing reads, by the setting that makes it so."""
    flat = flatten(settings)
    found: dict[str, str] = {}
    for rule in RULES:
        if not rule.applies(flat):
            continue
        for key, value in flat.items():
            is_unread = key != rule.because and any(fnmatchcase(key, pattern) for pattern in rule.keys.split())
            if is_unread and key not in found and value != default_of(key, settings):
                found[key] = rule.because
    return {because: [key for key in found if found[key] == because] for because in found.values()}


def unused_notes(settings: Settings) -> list[str]:
    """A sentence for each reason why changed settings have no effect."""
    flat, notes = flatten(settings), []
    for because, keys in unused_settings(settings).items():
        reason = f"{because.removesuffix('.name')}={setting(flat[because])}"
        notes.append(f"{', '.join(keys)} {'has' if len(keys) == 1 else 'have'} no effect with {reason}.")
    return notes
