"""Steps of the learning environment on Lublin-1, with the default observation and the mask."""

from common import data, figure, python, race

STEPS = 30_000
PLAY = """
from noctule.learn import SchedulingEnv

env = SchedulingEnv({log!r}, default_limit="1x", binding={binding})
env.reset(seed=0)
for _ in range({steps}):
    if env.step(env.action_masks().argmax())[2]:
        env.reset()
"""
log = str(data("swf/lublin_256.swf.gz"))
cases = {"start-up": (False, 0), "default": (False, STEPS), "binding": (True, STEPS)}
best = race(
    {name: python(PLAY.format(log=log, binding=b, steps=n)) for name, (b, n) in cases.items()}
)
for name in "default", "binding":
    loops = (best[name].seconds - best["start-up"].seconds) / best["bare loop"].seconds
    figure(f"{name}, steps in one bare loop", STEPS / loops, at_least=3000)
