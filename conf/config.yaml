defaults:
  - _self_
  - data: yahoo # before the task, so that a task can choose its own
  - task/base # so that a task's file need only hold what differs
  - task: sector_pm
  - diversity: correlation
  - algorithm: ippo

seed: 0
