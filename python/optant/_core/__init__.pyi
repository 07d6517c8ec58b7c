from optant._core import bandits as bandits
from optant._core import boosting as boosting
from optant._core import dp as dp
from optant._core import linear as linear
from optant._core import rl as rl
from optant._core import support as support
from optant._core import tabular as tabular
from optant._core import trees as trees
