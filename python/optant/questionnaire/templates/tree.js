// TreePlan's walk and prediction, for one respondent. An answer is NaN where nothing is known.
const DONE = -1;
const NONE = -1;
const NUMBER = -1;

function nodeReached(tree, answers, asked) {
  let node = 0;
  while (tree.children[node][0] !== NONE && (tree.question[node] === DONE || asked.has(tree.question[node]))) {
    node = tree.children[node][sideTaken(tree, node, answers)];
  }
  return node;
}

function sideTaken(tree, node, answers) {
  if (tree.column[node] === NONE) return 0;
  const answer = answers[tree.column[node]];
  if (Number.isNaN(answer)) return 2;
  return (tree.equals[node] ? answer === tree.threshold[node] : answer <= tree.threshold[node]) ? 0 : 1;
}

function predictionAt(tree, node, answers) {
  let sums = tree.intercept[node];
  let error = tree.error[node];
  const first = total(tree.n_terms.slice(0, node));
  for (let term = first; term < first + tree.n_terms[node]; term++) {
    const answer = answers[tree.term_column[term]];
    if (Number.isNaN(answer)) error += tree.term_doubt[term];
    const value = termValue(tree, term, answer);
    sums = sums.map((sum, output) => sum + value * tree.term_weights[term][output]);
  }
  if (!tree.softmax) return { values: sums, error };
  const odds = sums.map((sum) => Math.exp(sum - Math.max(...sums)));
  const chances = odds.map((odd) => odd / total(odds));
  return { values: chances, error: 1 - total(chances.map((chance) => chance * chance)) };
}

function termValue(tree, term, answer) {
  if (Number.isNaN(answer)) return tree.term_fill[term];
  if (tree.term_level[term] !== NUMBER) return Number(answer === tree.term_level[term]);
  return Math.min(Math.max(answer, tree.term_low[term]), tree.term_high[term]);
}

function total(numbers) {
  return numbers.reduce((sum, number) => sum + number, 0);
}
