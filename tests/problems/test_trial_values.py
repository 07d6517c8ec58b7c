import optant as op
from optant import policies, problems


def test_learned_values_do_not_chase_lucky_draws():
    trial = problems.ClinicalTrial(patients=20, cohort=6, horizon=5)
    learned = op.simulate(trial, policies.backward_adp(trial), 4000, seed=0).mean
    assert learned > 0.97 * op.simulate(trial, op.solve(trial).policy, 4000, seed=0).mean
