"""`solve` beside quantecon and hand-written NumPy, from stating the problem to its values."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, stats

import optant as op
from benchmarks.timing import peak_megabytes, race, report

ERROR = 1e-4
DISCOUNT = 0.99


def autoregression(points: int, persistence: float, reach: int) -> np.ndarray:
    """A chain that moves to the grid points near its shrunken position, with bell-shaped chances."""
    middle = (points - 1) / 2
    centres = middle + persistence * (np.arange(points) - middle)
    targets = np.rint(centres).astype(int)[:, None] + np.arange(-reach, reach + 1)
    weights = np.exp(-2 * ((targets - centres[:, None]) / reach) ** 2)
    matrix = np.zeros((points, points))
    np.add.at(matrix, (np.arange(points)[:, None], targets.clip(0, points - 1)), weights)
    return matrix / matrix.sum(axis=1, keepdims=True)


def charged(level, move):
    return np.clip(0.999 * level + move, 0, 1)


def drawn(level, new_level):
    change = new_level - 0.999 * level
    return np.where(change > 0, change / 0.9, change * 0.9)


def earned(price, wind, flow):
    bought = 0.1 - wind + flow
    return -price * np.where(bought > 0, bought, 0.7 * bought)


@dataclass
class Storage:
    """A leaky battery, a price and a wind supply."""

    levels: int = 41
    prices: int = 31
    winds: int = 21
    moves: int = 11

    def with_optant(self, n_jobs: int = 1) -> np.ndarray:
        problem = op.Problem(
            state={
                "level": op.Real(0, 1, self.levels),
                "price": op.Real(0, 2, self.prices),
                "wind": op.Real(0, 0.2, self.winds),
            },
            decision={"move": op.Real(-0.11, 0.11, self.moves)},
            initial={"level": 0, "price": 1, "wind": 0.1},
            derived={"new_level": charged, "flow": drawn},
            transition={
                "level": lambda new_level: new_level,
                "price": op.Markov(autoregression(self.prices, 0.95, 3)),
                "wind": op.Markov(autoregression(self.winds, 0.9, 2)),
            },
            reward=earned,
            discount=DISCOUNT,
        )
        solution = op.solve(problem, tolerance=ERROR / 2, n_jobs=n_jobs)  # the values are below 2 in size
        assert solution.error_bound <= ERROR, solution.error_bound
        return solution.values

    def tables(self) -> tuple[np.ndarray, ...]:
        """The battery's lower neighbour and upper weight by (level, move), the two chains, and the rewards."""
        level = np.linspace(0, 1, self.levels)[:, None]
        new_level = charged(level, np.linspace(-0.11, 0.11, self.moves))
        position = new_level * (self.levels - 1)
        below = np.minimum(position.astype(int), self.levels - 2)
        price, wind = np.linspace(0, 2, self.prices)[:, None], np.linspace(0, 0.2, self.winds)
        rewards = earned(price, wind, drawn(level, new_level)[..., None, None]).reshape(self.levels, self.moves, -1)
        chains = autoregression(self.prices, 0.95, 3), autoregression(self.winds, 0.9, 2)
        return below, position - below, *chains, rewards

    def with_quantecon(self, sweeps: int) -> np.ndarray:
        from quantecon.markov import DiscreteDP

        below, upper, price, wind, rewards = self.tables()
        weather = sparse.kron(sparse.csr_array(price), sparse.csr_array(wind), format="csr")
        outside = weather.shape[0]
        # Rows padded to one width broadcast far faster than a sparse Kronecker product builds.
        width = np.diff(weather.indptr).max()
        entry = weather.indptr[:-1, None] + np.arange(width)
        present = entry < weather.indptr[1:, None]
        entry = np.minimum(entry, weather.nnz - 1)
        level_columns = (np.stack([below, below + 1], -1) * outside).astype(np.int32)[:, None, :, :, None]
        level_weights = np.stack([1 - upper, upper], -1)[:, None, :, :, None]
        columns = level_columns + weather.indices[entry].astype(np.int32)[:, None, None]
        weights = level_weights * (weather.data[entry] * present)[:, None, None]
        states = self.levels * outside
        starts = np.arange(0, columns.size + 1, 2 * width, dtype=np.int32)
        matrix = sparse.csr_matrix((weights.ravel(), columns.ravel(), starts), shape=(states * self.moves, states))
        matrix.eliminate_zeros()
        pairs = np.divmod(np.arange(states * self.moves), self.moves)
        model = DiscreteDP(rewards.transpose(0, 2, 1).ravel(), matrix, DISCOUNT, *pairs)
        return model.solve("mpi", epsilon=2 * ERROR, max_iter=10**6, k=sweeps).v

    def with_numpy(self) -> np.ndarray:
        """Modified policy iteration around the post-decision state, with no matrix."""
        below, upper, price, wind, rewards = self.tables()
        outside = self.prices * self.winds
        price, wind = DISCOUNT * price, wind.T.copy()
        level, other = np.ogrid[: self.levels, :outside]

        def expected(values: np.ndarray) -> np.ndarray:
            return (price @ (values.reshape(-1, self.winds) @ wind).reshape(self.levels, self.prices, -1)).ravel()

        values = np.zeros((self.levels, outside))
        while True:
            after = expected(values).reshape(values.shape)
            worth = rewards + after[below] + upper[..., None] * np.diff(after, axis=0)[below]
            move = worth.argmax(axis=1)
            best = worth[level, move, other]
            low, high = (DISCOUNT / (1 - DISCOUNT) * edge(best - values) for edge in (np.min, np.max))
            if high - low < 2 * ERROR:
                return best + (low + high) / 2
            place, share, reward = below[level, move] * outside + other, upper[level, move], rewards[level, move, other]
            values = best
            for _ in range(20):
                after = expected(values)
                lower = after.take(place)
                values = reward + lower + share * (after[outside:].take(place) - lower)


def inventory_with_optant(capacity: int, demand: float) -> np.ndarray:
    problem = op.Problem(
        state={"stock": op.Integer(0, capacity)},
        decision={"order": op.Integer(0, capacity)},
        noise={"demand": stats.poisson(demand)},
        initial={"stock": 0},
        derived={"sold": lambda stock, order, demand: np.minimum(stock + order, demand)},
        transition={"stock": lambda stock, order, sold: stock + order - sold},
        reward=lambda stock, order, sold: 8 * sold - 3 * order - 10 * (order > 0) - 0.2 * stock,
        feasible=lambda stock, order: stock + order <= capacity,
        horizon=52,
    )
    return op.solve(problem, n_jobs=1).values


def inventory_with_quantecon(capacity: int, demand: float) -> np.ndarray:
    from quantecon.markov import DiscreteDP, backward_induction

    law, levels = stats.poisson(demand), np.arange(capacity + 1)
    left = law.pmf(levels[:, None] - levels)
    left[:, 0] = law.sf(levels - 1)
    sold = levels - left @ levels
    stock, order = np.nonzero(levels[:, None] + levels <= capacity)
    rewards = 8 * sold[stock + order] - 3 * order - 10 * (order > 0) - 0.2 * stock
    return backward_induction(DiscreteDP(rewards, left[stock + order], 1.0, stock, order), 52)[0]


def extra_megabytes(sizes: tuple[int, ...], call: str) -> float:
    """The rise in peak memory over a call on `Storage`, in a process that has already solved a tiny one."""
    setup = f"from benchmarks.dp import Storage; Storage(5, 7, 5, 3).{call}"
    before, after = peak_megabytes(setup, f"Storage{sizes}.{call}")
    return after - before


def agree(ours: np.ndarray, rival: np.ndarray) -> None:
    assert np.abs(ours.ravel() - rival.ravel()).max() <= 2 * ERROR


def main() -> None:
    memory = [extra_megabytes((), call) for call in ("with_optant()", "with_quantecon(20)")]
    large_memory = extra_megabytes((201, 101, 51, 21), "with_optant()")

    storage, sweeps = Storage(), (15, 20, 30, 40)
    ours, by_hand, *tries = race(
        storage.with_optant, storage.with_numpy, *(lambda k=k: storage.with_quantecon(k) for k in sweeps), rounds=5
    )
    rival = min(tries, key=lambda timed: timed.seconds)
    agree(ours.answer, rival.answer)
    agree(ours.answer, by_hand.answer)
    report(
        "storage, 26,691 states",
        ours,
        rival,
        "quantecon",
        f"extra memory {memory[0]:.0f} MiB against {memory[1]:.0f} MiB",
    )
    report("storage, 26,691 states", ours, by_hand, "factored NumPy")

    large = Storage(201, 101, 51, 21)
    (by_hand,) = race(large.with_numpy, rounds=1)
    one, two = race(large.with_optant, lambda: large.with_optant(n_jobs=2), rounds=3)
    agree(one.answer, by_hand.answer)
    assert np.array_equal(one.answer, two.answer)
    report("storage, 1,035,351 states", one, by_hand, "factored NumPy", f"extra memory {large_memory:.0f} MiB")
    report("the same on two threads", two, one, "one thread", "same bits")

    for size in ((20, 5), (300, 40)):
        ours, rival = race(lambda s=size: inventory_with_optant(*s), lambda s=size: inventory_with_quantecon(*s))
        agree(ours.answer, rival.answer)
        report(f"inventory of {size[0]}, 52 steps", ours, rival, "quantecon")


if __name__ == "__main__":
    import warnings

    warnings.filterwarnings("ignore", "infinite horizon solution methods are disabled")
    main()
