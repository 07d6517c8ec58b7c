// From the tree's prediction to what is shown, as in Questionnaire and LossPlan.
function outcomeOf(rule, { values, error }) {
  const firstLeast = (scores) => scores.indexOf(Math.min(...scores));
  const likeliest = (chances) => model.classes[firstLeast(chances.map((chance) => -chance))];
  const cheapest = (losses) => ({ label: rule.decisions[firstLeast(losses)], error: Math.min(...losses) });
  if (rule.kind === "mean") return { numbers: values, error: Math.sqrt(error) };
  if (rule.kind === "chances") return { label: likeliest(values), chances: values, error: 1 - Math.max(...values) };
  if (rule.kind === "listed") return cheapest(values);
  if (rule.kind === "real") {
    const bounded = Math.min(Math.max(values[0], rule.low), rule.high);
    return { numbers: [rule.gaps.reduce(clearOf, bounded)], error };
  }
  const floored = values.map((value) => Math.max(value, rule.floor));
  const chances = floored.map((value) => value / total(floored));
  if (rule.kind === "log_loss") {
    return { label: likeliest(chances), chances, error: -total(chances.map((chance) => chance * Math.log(chance))) };
  }
  return { chances, ...cheapest(rule.costs.map((costs) => total(costs.map((cost, at) => cost * chances[at])))) };
}

function clearOf(decision, [below, above]) {
  if (decision <= below || decision >= above) return decision;
  return decision - below <= above - decision ? below : above;
}
