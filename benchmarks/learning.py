"""Steps of the learning environment on Lublin-1, with the default observation and the mask.

With RLSCHEDULER set to a checkout of DIR-LAB/deep-batch-scheduler, its environment runs too.
"""

import os

from common import data, figure, python, race

OURS = """
from noctule.learn import SchedulingEnv

env = SchedulingEnv({log!r}, default_limit="1x", binding={binding})
env.reset(seed=0)
for _ in range(STEPS):
    if env.step(env.action_masks().argmax())[2]:
        env.reset()
"""
# Its environment imports TensorFlow 1 and does not use it, and Gymnasium stands in for Gym.
THEIRS = """
import sys, gymnasium, numpy

sys.path.insert(0, {folder!r})
sys.modules |= {{"tensorflow": numpy, "gym": gymnasium}}
sys.modules |= {{"gym.spaces": gymnasium.spaces, "gym.utils": gymnasium.utils}}
from HPCSimPickJobs import HPCEnv

env = HPCEnv(backfil=True)
env.my_init({folder!r} + "/data/lublin_256.swf")
env.np_random = numpy.random.RandomState(0)
env.reset()
for _ in range(STEPS):
    if env.step(0)[2]:
        env.reset()
"""
log = str(data("swf/lublin_256.swf.gz"))
scripts = {
    "default": (OURS.format(log=log, binding=False), 30_000),
    "binding": (OURS.format(log=log, binding=True), 10_000),
}
if folder := os.environ.get("RLSCHEDULER"):
    scripts["RLScheduler"] = THEIRS.format(folder=folder), 2_000
cases = {}
for name, (script, steps) in scripts.items():
    cases[name] = python(f"STEPS = {steps}{script}")
    cases[f"{name}, start-up"] = python(f"STEPS = 0{script}")
best = race(cases)
for name, (_, steps) in scripts.items():
    loops = (best[name].seconds - best[f"{name}, start-up"].seconds) / best["bare loop"].seconds
    target = None if name == "RLScheduler" else 3000
    figure(f"{name}, steps in one bare loop", steps / loops, at_least=target)
