"""A problem as a vector environment, against Gymnasium's SyncVectorEnv of the same environment written by hand."""

import gymnasium
import numpy as np
from gymnasium import spaces
from scipy import stats

import optant as op
from benchmarks.timing import race, report

STEPS = 212


class Inventory(gymnasium.Env):
    """With `closing`, a nearly full store ends the episode and the price falls with time, so that rows drift apart."""

    def __init__(self, closing):
        self.closing = closing
        self.observation_space = spaces.Dict([("stock", spaces.Discrete(21)), ("t", spaces.Discrete(53))])
        self.action_space = spaces.Discrete(21)
        self.masks = np.triu(np.ones((21, 21), np.int8))[:, ::-1]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stock = self.t = 0
        return {"stock": 0, "t": 0}, {"action_mask": self.masks[0].copy()}

    def step(self, action):
        order = min(int(action), 20 - self.stock)
        sold = min(self.stock + order, int(self.np_random.poisson(5)))
        price = 8 - 0.05 * self.t * self.closing
        reward = price * sold - 3 * order - 10 * (order > 0) - 0.2 * self.stock
        self.stock += order - sold
        self.t += 1
        ended = self.t == 52 or (self.closing and self.stock == 19)
        return {"stock": self.stock, "t": self.t}, reward, ended, False, {"action_mask": self.masks[self.stock].copy()}


def inventory(closing):
    problem = op.Problem(
        state={"stock": op.Integer(0, 20)},
        decision={"order": op.Integer(0, 20)},
        noise={"demand": stats.poisson(5)},
        initial={"stock": 0},
        derived={"sold": lambda stock, order, demand: np.minimum(stock + order, demand)},
        transition={"stock": lambda stock, order, sold: stock + order - sold},
        reward=lambda stock, order, sold: 8 * sold - 3 * order - 10 * (order > 0) - 0.2 * stock,
        feasible=lambda stock, order: stock + order <= 20,
        horizon=52,
    )
    if not closing:
        return problem
    return problem.replace(
        reward=lambda stock, order, sold, t: (8 - 0.05 * t) * sold - 3 * order - 10 * (order > 0) - 0.2 * stock,
        done=lambda stock: stock == 19,
    )


def mean_reward(envs, actions):
    envs.reset(seed=0)
    return np.mean([envs.step(action)[1] for action in actions])


def main():
    for closing, label in [(False, "inventory"), (True, "uneven episodes")]:
        for count in (8, 64, 1024):
            ours = op.gym.VectorEnv(inventory(closing), count)
            theirs = gymnasium.vector.SyncVectorEnv([lambda closing=closing: Inventory(closing)] * count)
            actions = np.random.default_rng(0).integers(0, 21, (STEPS, count))
            contenders = [lambda envs=envs, actions=actions: mean_reward(envs, actions) for envs in (ours, theirs)]
            first, second = race(*contenders, rounds=3 if count < 1000 else 1)
            assert abs(first.answer - second.answer) < 5 * 20 / np.sqrt(actions.size), (first.answer, second.answer)
            report(f"{label}, {count} environments", first, second, "SyncVectorEnv")


if __name__ == "__main__":
    main()
